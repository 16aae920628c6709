#pragma once

#include <stdexcept>
#include <string>
#include <system_error>

namespace gputape::inline base {

// A failure the user can act on. The message names the cause and, where there is one, the cure.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The command line itself is wrong.
class UsageError : public Error {
 public:
  using Error::Error;
};

inline std::string errno_text(int code) { return std::generic_category().message(code); }

}  // namespace gputape::inline base

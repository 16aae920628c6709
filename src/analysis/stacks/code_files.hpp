#pragma once

// Whose a Python file is, by its path.

#include <string>
#include <string_view>

namespace gputape::analysis {

struct CodeFile {
  enum class Owner : std::uint8_t {
    user,
    package,
    python,  // the standard library, and code that was generated
  };

  Owner owner = Owner::user;
  std::string_view path;  // from the root of its library, as in "torch/serialization.py"

  // "torch", or "threading".
  std::string_view package() const { return path.substr(0, path.find_first_of("/.")); }
};

// It views `file`.
CodeFile code_file(std::string_view file);

// A short name for a file: "torch/serialization.py" within a library, and else its last part.
std::string short_path(std::string_view file);
bool is_users_file(std::string_view file);

}  // namespace gputape::analysis

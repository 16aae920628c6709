#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"
#include "os/files/fd.hpp"
#include "os/files/files.hpp"

namespace gputape::os {

// The first executable file of that name on PATH.
std::optional<std::filesystem::path> find_on_path(const std::string& name);

// For exec: views into `arguments`, ending in null.
std::vector<char*> argument_pointers(std::vector<std::string>& arguments);

struct ProgramResult {
  bool succeeded = false;
  bool timed_out = false;
  std::optional<int> signal;  // that ended it
  std::string output;
  std::string errors;
};

// Runs a program, given by its path, with `input` as its standard input. Past `limit_ms` it is
// killed and not waited for. Throws Error if it cannot be started.
ProgramResult run_program(std::vector<std::string> arguments, std::string_view input,
                          std::optional<Millis> limit_ms = std::nullopt);

// Where a program such as Python puts the reason for its failure.
std::string last_line(std::string_view output);

// A program whose standard input is written a piece at a time. Its failure throws Error, with a
// message that begins with `failing`.
class FedProgram {
 public:
  FedProgram(std::vector<std::string> arguments, int output, std::string failing);
  FedProgram(const FedProgram&) = delete;
  FedProgram& operator=(const FedProgram&) = delete;
  ~FedProgram();

  void feed(std::string_view bytes);
  void finish();

 private:
  bool send_pending();
  int wait();
  [[noreturn]] void fail(int status) const;

  std::string failing_;
  Fd errors_ = memory_file();
  Fd input_;
  pid_t pid_ = 0;
  std::string pending_;
};

// Starts a program in a session of its own, with all signals blocked, so that nothing meant for
// the job ends it. `descriptors` become its own from 3 on; its standard streams, and any -1, are
// /dev/null. Gives 0 or an errno.
int spawn_apart(std::vector<std::string> arguments, const std::vector<int>& descriptors,
                pid_t& pid);

// Waits some hundredths of a second for a child's end, as one that is stuck may never end.
void reap_if_ending(pid_t pid);

}  // namespace gputape::os

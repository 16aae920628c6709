#include "cli/helper.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/error.hpp"
#include "base/subprocess.hpp"
#include "base/system.hpp"
#include "base/text.hpp"

namespace gputape::cli {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHelperChunkBytes = 1 << 17;

// HDF5 seeks in its file, which a pipe does not allow. Having no name, this one leaves nothing.
Fd scratch_file_for(const std::string& path) {
  std::error_code absent;
  const fs::path folder = is_stream(path) ? fs::path(environment_value("TMPDIR").value_or("/tmp"))
                                          : fs::absolute(path, absent).parent_path();
  std::string name = folder / ".gputape-XXXXXX";
  const Fd file(::mkostemp(name.data(), O_CLOEXEC));
  if (!file) throw Error("cannot write in " + folder.string() + ": " + errno_text(errno));
  ::unlink(name.c_str());
  return duplicate_high(file.get());
}

// A program whose standard input is written a piece at a time.
class FedProgram {
 public:
  FedProgram(std::vector<std::string> arguments, int output, std::string failing)
      : failing_(std::move(failing)) {
    // Unlike a pipe, a socket can be written without SIGPIPE.
    int ends[2];
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
      throw Error(failing_ + errno_text(errno));
    input_.reset(ends[0]);
    const Fd theirs(ends[1]);
    posix_spawn_file_actions_t streams;
    ::posix_spawn_file_actions_init(&streams);
    ::posix_spawn_file_actions_adddup2(&streams, theirs.get(), STDIN_FILENO);
    ::posix_spawn_file_actions_adddup2(&streams, output, STDOUT_FILENO);
    ::posix_spawn_file_actions_adddup2(&streams, errors_.get(), STDERR_FILENO);
    // Ctrl-C must end it, even while the caller holds that signal back.
    posix_spawnattr_t unblocked;
    ::posix_spawnattr_init(&unblocked);
    ::posix_spawnattr_setflags(&unblocked, POSIX_SPAWN_SETSIGMASK);
    const auto pointers = argument_pointers(arguments);
    const int code =
        ::posix_spawn(&pid_, pointers[0], &streams, &unblocked, pointers.data(), environ);
    ::posix_spawnattr_destroy(&unblocked);
    ::posix_spawn_file_actions_destroy(&streams);
    if (code != 0) throw Error(failing_ + arguments[0] + " does not run: " + errno_text(code));
  }
  FedProgram(const FedProgram&) = delete;
  FedProgram& operator=(const FedProgram&) = delete;

  ~FedProgram() {
    if (pid_ == 0) return;
    ::kill(pid_, SIGKILL);
    wait();
  }

  void feed(std::string_view bytes) {
    pending_ += bytes;
    if (pending_.size() >= kHelperChunkBytes && !send_pending()) fail(wait());
  }

  void finish() {
    const bool is_sent = send_pending();
    if (const int status = wait(); status != 0 || !is_sent) fail(status);
  }

 private:
  bool send_pending() {
    for (std::string_view rest = pending_; !rest.empty();) {
      const ssize_t sent = ::send(input_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EINTR) return false;
      rest.remove_prefix(static_cast<size_t>(std::max<ssize_t>(sent, 0)));
    }
    pending_.clear();
    return true;
  }

  int wait() {
    input_.reset();
    int status = -1;
    while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
    pid_ = 0;
    return status;
  }

  [[noreturn]] void fail(int status) const {
    ::lseek(errors_.get(), 0, SEEK_SET);
    std::string reason = last_line(read_all(errors_.get()).value_or(""));
    if (reason.empty()) {
      reason = WIFSIGNALED(status) ? "its helper was ended by " + signal_name(WTERMSIG(status))
                                   : "its helper gave up";
    }
    throw Error(failing_ + reason);
  }

  std::string failing_;  // how an error's message begins
  Fd errors_ = memory_file();
  Fd input_;
  pid_t pid_ = 0;
  std::string pending_;
};

}  // namespace

fs::path find_helper(const std::string& name) {
  fs::path beside = own_executable().replace_filename(name);
  if (::access(beside.c_str(), X_OK) == 0) return beside;
  if (auto on_path = find_on_path(name)) return std::move(*on_path);
  throw Error("this needs " + name + ", which is not on PATH; install gputape with pip to get it");
}

bool is_stream(const std::string& path) {
  std::error_code absent;
  return path == "-" || path.starts_with("/dev/std") || fs::is_other(path, absent);
}

std::string last_line(std::string_view output) {
  const std::string_view text = trim(output);
  return std::string(text.substr(text.rfind('\n') + 1));
}

void write_through_table_helper(const std::string& kind, const std::string& path,
                                const std::function<void(const TextSink&)>& produce) {
  OutputFile file(path);
  const Fd scratch = scratch_file_for(path);
  const std::string failing = "cannot write " + (path == "-" ? "standard output" : path) + ": ";
  FedProgram helper({find_helper(kTableHelper), kind}, scratch.get(), failing);
  produce([&](std::string_view bytes) { helper.feed(bytes); });
  helper.finish();

  std::string chunk(kHelperChunkBytes, '\0');
  for (off_t offset = 0;;) {
    const ssize_t got = ::pread(scratch.get(), chunk.data(), chunk.size(), offset);
    if (got < 0) throw Error(failing + errno_text(errno));
    if (got == 0) break;
    file.write({chunk.data(), static_cast<size_t>(got)});
    offset += got;
  }
  file.commit();
}

}  // namespace gputape::cli

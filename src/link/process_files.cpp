#include "link/process_files.hpp"

#include <fmt/format.h>

#include <memory>

#include "base/error.hpp"
#include "os/files/files.hpp"
#include "os/process/proc.hpp"
#include "os/process/self.hpp"
#include "os/process/spare_thread.hpp"

namespace gputape::link {
namespace {

PassedFiles open_files_in(const std::string& folder) {
  PassedFiles files;
  for (const auto& [name, file] : {std::pair("mem", &files.memory), {"maps", &files.maps}}) {
    const std::string path = fmt::format("{}/{}", folder, name);
    *file = os::open_to_read(path);
    if (!*file) return {{}, {}, errno};
  }
  return files;
}

void send_files(const os::Channel& to, const PassedFiles& files) {
  if (files.failure != 0) return to.send(Message("failed").with("errno", files.failure));
  to.send(Message("memory"), files.memory.get());
  to.send(Message("maps"), files.maps.get());
}

// When it started, if it is below this process and not below a bystander.
std::optional<std::uint64_t> start_in_job(pid_t pid, const std::set<pid_t>& bystanders) {
  constexpr int kDeepest = 256;
  auto stat = os::read_stat(pid);
  const std::uint64_t start_ticks = stat ? stat->start_ticks : 0;
  for (int depth = 0; stat && depth < kDeepest; ++depth) {
    if (stat->parent == os::own_pid())
      return bystanders.contains(pid) ? std::nullopt : std::optional(start_ticks);
    pid = stat->parent;
    stat = os::read_stat(pid);
  }
  return std::nullopt;
}

PassedFiles open_in_job(pid_t pid, const std::set<pid_t>& bystanders) {
  const auto start = start_in_job(pid, bystanders);
  if (!start) return {{}, {}, ESRCH};
  PassedFiles files = open_files_in(fmt::format("/proc/{}", pid));
  // Another process may have got the PID meanwhile.
  if (start_in_job(pid, bystanders) != start) return {{}, {}, ESRCH};
  return files;
}

}  // namespace

os::Channel pass_own_files() try {
  auto [ours, theirs] = os::Channel::open_pair();
  send_files(ours, open_files_in("/proc/self"));
  return std::move(theirs);
} catch (const Error&) {
  return os::Channel();
}

JobOpener::JobOpener() {
  for (const pid_t child : os::children_of(os::own_pid())) bystanders_.insert(child);
}

void JobOpener::answer(pid_t pid, os::Channel asker) const {
  if (!asker.is_open()) return;
  // Opening waits for a process that is in the middle of an exec, as from a stalled file server.
  os::start_spare_thread(
      [pid, bystanders = bystanders_, to = std::make_shared<os::Channel>(std::move(asker))] {
        send_files(*to, open_in_job(pid, bystanders));
      });
}

AwaitedFiles AwaitedFiles::ask(const os::Channel& owner, pid_t pid) try {
  auto [ours, theirs] = os::Channel::open_pair();
  owner.send(Message("open").with("pid", pid), theirs.descriptor());
  return AwaitedFiles(std::move(ours));
} catch (const Error&) {
  return AwaitedFiles();
}

bool AwaitedFiles::wait(Millis wait_ms) {
  while (channel_.is_open() && !is_answered()) {
    os::Fd file;
    const auto packet = channel_.receive(wait_ms, &file);
    if (!packet) return !channel_.is_open();
    const Message message(*packet);
    files_.failure = message.number<int>("errno").value_or(0);
    (message.verb() == "memory" ? files_.memory : files_.maps) = std::move(file);
  }
  return true;
}

std::optional<PassedFiles> AwaitedFiles::take() {
  return is_answered() ? std::optional(std::exchange(files_, {})) : std::nullopt;
}

}  // namespace gputape::link

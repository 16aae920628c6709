#include "os/process/proc.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/kcmp.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <utility>

#include "base/text.hpp"

namespace gputape::os {
namespace {

// The number on the line that begins with `key` and a colon.
std::optional<double> keyed_number(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (!line.starts_with(key) || !line.substr(key.size()).starts_with(':')) continue;
    const std::string_view rest = trim(line.substr(key.size() + 1));
    return parse_number<double>(rest.substr(0, rest.find_first_of(" \t")));  // more may follow
  }
  return std::nullopt;
}

// The first words of a line of numbers, which are empty where it has fewer.
template <size_t kCount>
std::array<std::string_view, kCount> first_words(std::string_view text) {
  std::array<std::string_view, kCount> words;
  for (std::string_view& word : words) {
    word = text.substr(0, text.find(' '));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
  }
  return words;
}

// Room for any of the short files, which the kernel makes anew for a read from their start.
using ShortText = std::array<char, 2048>;

// Opens `file` unless it is open. Empty if it cannot be read.
template <class... Parts>
std::string_view reread(Fd& file, ShortText& text, fmt::format_string<Parts...> path,
                        Parts... parts) {
  if (!file)
    file.reset(::open(fmt::format(path, std::move(parts)...).c_str(), O_RDONLY | O_CLOEXEC));
  const ssize_t size = file ? ::pread(file.get(), text.data(), text.size(), 0) : 0;
  return {text.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

double mib_per_page() {
  static const double mib = static_cast<double>(::sysconf(_SC_PAGESIZE)) / (1 << 20);
  return mib;
}

std::vector<pid_t> numbered_entries(const std::string& folder) {
  std::vector<pid_t> numbers;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (const auto number = parse_number<pid_t>(entry->path().filename().native())) {
      numbers.push_back(*number);
    }
  }
  return numbers;
}

}  // namespace

std::optional<ProcessStat> ProcessCounters::stat() {
  ShortText room;
  const std::string_view text = reread(stat_, room, "/proc/{}/stat", pid_);
  // The name may hold anything, brackets and spaces too.
  const size_t name_end = text.rfind(") ");
  if (name_end == std::string::npos) return std::nullopt;
  constexpr size_t kFirstField = 3;  // as proc(5) numbers them
  constexpr size_t kLastField = 24;
  const auto fields = first_words<kLastField - kFirstField + 1>(text.substr(name_end + 2));
  if (fields.back().empty()) return std::nullopt;
  const auto field = [&](size_t number) {
    return static_cast<double>(
        parse_number<std::int64_t>(fields[number - kFirstField]).value_or(0));
  };
  static const auto ticks_per_s = static_cast<double>(::sysconf(_SC_CLK_TCK));

  ProcessStat stat;
  const size_t name_begin = text.find('(') + 1;
  stat.name = text.substr(name_begin, name_end - name_begin);
  stat.threads = static_cast<size_t>(field(20));
  // A process whose first thread has ended shows as a zombie while its other threads run.
  stat.ended = (fields[0] == "Z" || fields[0] == "X") && stat.threads <= 1;
  stat.stopped = fields[0] == "T";
  constexpr std::uint64_t kForkedWithoutExec = 0x40;
  stat.is_fork = (static_cast<std::uint64_t>(field(9)) & kForkedWithoutExec) != 0;
  stat.parent = static_cast<pid_t>(field(4));
  stat.group = static_cast<pid_t>(field(5));
  stat.own_cpu_s = (field(14) + field(15)) / ticks_per_s;
  stat.reaped_cpu_s = (field(16) + field(17)) / ticks_per_s;
  stat.start_ticks = static_cast<std::uint64_t>(field(22));
  stat.rss_mib = field(24) * mib_per_page();
  stat.faulted_mib = (field(10) + field(12)) * mib_per_page();
  return stat;
}

std::optional<ProcessIo> ProcessCounters::io() {
  ShortText room;
  const std::string_view text = reread(io_, room, "/proc/{}/io", pid_);
  auto read = keyed_number(text, "rchar");
  // gVisor long spelt it so.
  if (!read) read = keyed_number(text, "char");
  const auto written = keyed_number(text, "wchar");
  const auto disk_read = keyed_number(text, "read_bytes");
  const auto disk_written = keyed_number(text, "write_bytes");
  if (!read || !written || !disk_read || !disk_written) return std::nullopt;
  return ProcessIo{*read, *written, *disk_read, *disk_written};
}

std::optional<std::uint32_t> read_user(pid_t pid) {
  const auto user =
      keyed_number(read_file(fmt::format("/proc/{}/status", pid)).value_or(""), "Uid");
  return user ? std::optional(static_cast<std::uint32_t>(*user)) : std::nullopt;
}

std::vector<std::string> read_command(pid_t pid) {
  std::string words = read_file(fmt::format("/proc/{}/cmdline", pid)).value_or("");
  // A process that renames itself fills the rest with NULs.
  words.erase(words.find_last_not_of('\0') + 1);
  if (words.empty()) return {};
  const auto parts = split(words, '\0');
  return {parts.begin(), parts.end()};
}

Millis age_ms(std::uint64_t start_ticks) {
  timespec up{};
  ::clock_gettime(CLOCK_BOOTTIME, &up);
  const Millis started_ms = static_cast<Millis>(start_ticks) * 1000 / ::sysconf(_SC_CLK_TCK);
  return std::max<Millis>(0, Millis{up.tv_sec} * 1000 + up.tv_nsec / 1'000'000 - started_ms);
}

std::optional<double> read_thread_writes(pid_t pid, pid_t thread) {
  return keyed_number(read_file(fmt::format("/proc/{}/task/{}/io", pid, thread)).value_or(""),
                      "syscw");
}

std::optional<double> ProcessCounters::anonymous_mib() {
  ShortText room;
  const auto fields = first_words<3>(reread(statm_, room, "/proc/{}/statm", pid_));
  const auto resident = parse_number<double>(fields[1]);
  const auto shared = parse_number<double>(fields[2]);
  if (!resident || !shared) return std::nullopt;
  return (*resident - *shared) * mib_per_page();
}

std::optional<MemoryShare> read_memory_share(pid_t pid) {
  const std::string text = read_file(fmt::format("/proc/{}/smaps_rollup", pid)).value_or("");
  const auto proportional_kib = keyed_number(text, "Pss");
  const auto clean_kib = keyed_number(text, "Private_Clean");
  const auto dirty_kib = keyed_number(text, "Private_Dirty");
  if (!proportional_kib || !clean_kib || !dirty_kib) return std::nullopt;
  return MemoryShare{*proportional_kib / 1024, (*clean_kib + *dirty_kib) / 1024};
}

InitialEnvironment::InitialEnvironment(pid_t pid)
    : entries_(read_file(fmt::format("/proc/{}/environ", pid)).value_or("")) {}

std::string_view InitialEnvironment::value_of(std::string_view name) const {
  for (const std::string_view entry : split(entries_, '\0')) {
    if (entry.starts_with(name) && entry.substr(name.size()).starts_with('='))
      return entry.substr(name.size() + 1);
  }
  return {};
}

std::optional<double> ProcessCounters::cpu_wait_s() {
  ShortText room;
  const auto fields = first_words<3>(reread(schedstat_, room, "/proc/{}/schedstat", pid_));
  // A kernel that keeps no such account shows zeros.
  if (fields[2].empty() || trim(fields[2]) == "0") return std::nullopt;
  const auto nanoseconds = parse_number<double>(fields[1]);
  return nanoseconds ? std::optional(*nanoseconds / 1e9) : std::nullopt;
}

std::optional<pid_t> NewestPid::read() {
  ShortText room;
  return parse_number<pid_t>(trim(reread(file_, room, "/proc/sys/kernel/ns_last_pid")));
}

std::optional<pid_t> process_of(pid_t id) {
  const auto group =
      keyed_number(read_file(fmt::format("/proc/{}/status", id)).value_or(""), "Tgid");
  if (!group) return std::nullopt;
  return static_cast<pid_t>(*group);
}

std::vector<pid_t> children_of(pid_t pid) {
  static const bool kernel_lists_children = ::access("/proc/thread-self/children", R_OK) == 0;
  std::vector<pid_t> children;
  if (!kernel_lists_children) {
    for (const pid_t candidate : numbered_entries("/proc")) {
      const auto stat = read_stat(candidate);
      if (stat && stat->parent == pid) children.push_back(candidate);
    }
    return children;
  }
  for (const pid_t thread : numbered_entries(fmt::format("/proc/{}/task", pid))) {
    const std::string list =
        read_file(fmt::format("/proc/{}/task/{}/children", pid, thread)).value_or("");
    for (const std::string_view word : split(list, ' ')) {
      const auto child = parse_number<pid_t>(word);
      if (child && process_of(*child) == child) children.push_back(*child);
    }
  }
  return children;
}

std::vector<std::string> lineage_of(pid_t pid) {
  constexpr size_t kMostGenerations = 64;
  std::vector<std::string> lineage;
  for (auto stat = read_stat(pid); stat && lineage.size() < kMostGenerations;
       stat = read_stat(pid)) {
    lineage.push_back(fmt::format("{}@{}", std::exchange(pid, stat->parent), stat->start_ticks));
  }
  return lineage;
}

bool shares_memory(pid_t pid, pid_t other) {
  return ::syscall(SYS_kcmp, pid, other, KCMP_VM, 0, 0) == 0;
}

bool process_exists(pid_t pid) { return pid > 0 && (::kill(pid, 0) == 0 || errno == EPERM); }

bool proc_is_ours() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self", ignored) == std::to_string(::getpid());
}

bool in_nested_pid_namespace() {
  constexpr ino_t kFirstPidNamespace = 0xEFFFFFFC;  // fixed by the kernel
  struct stat status{};
  return ::stat("/proc/self/ns/pid", &status) != 0 || status.st_ino != kFirstPidNamespace;
}

bool on_wsl() {
  utsname system{};
  return ::uname(&system) == 0 && contains(ascii_lower(system.release), "microsoft");
}

bool on_gvisor() { return ::access("/proc/sentry-meminfo", F_OK) == 0; }

}  // namespace gputape::os

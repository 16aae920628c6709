#include "os/terminal/screen.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>

#include "base/error.hpp"
#include "os/process/signals.hpp"

namespace gputape::os {
namespace {

// The alternate screen, no cursor, and no wrapping at the last column.
constexpr std::string_view kTakeOver = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[2J";
constexpr std::string_view kHandBack = "\x1b[0m\x1b[2J\x1b[H\x1b[?7h\x1b[?25h\x1b[?1049l";

// The signals that end a process and that `top` does not read from a descriptor.
constexpr std::array kFatalSignals{SIGSEGV, SIGBUS,  SIGABRT, SIGFPE,  SIGILL, SIGPIPE,
                                   SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGSYS};

// For a signal handler to find.
termios modes_before;

void hand_back() {
  write_all(kStandardOutput, kHandBack);
  ::tcsetattr(kStandardOutput, TCSANOW, &modes_before);
}

void hand_back_and_die(int number) {
  hand_back();
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

// Standard input may be a log.
FullScreen::FullScreen()
    : keyboard_(is_terminal(kStandardInput) ? duplicate_high(kStandardInput)
                                            : Fd(::open("/dev/tty", O_RDONLY | O_CLOEXEC))) {
  ::tcgetattr(kStandardOutput, &modes_before);
  for (const int number : kFatalSignals) std::signal(number, hand_back_and_die);
  start_afresh();
}

FullScreen::~FullScreen() {
  for (const int number : kFatalSignals) std::signal(number, SIG_DFL);
  hand_back();
}

void FullScreen::start_afresh() {
  termios modes = modes_before;
  modes.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
  modes.c_cc[VMIN] = 1;
  modes.c_cc[VTIME] = 0;
  ::tcsetattr(kStandardOutput, TCSANOW, &modes);
  write_all(kStandardOutput, shown_.empty() ? kTakeOver : "\x1b[2J");
  shown_.assign(1, "");
  size_ = terminal_size(kStandardOutput).value_or(size_);
}

void FullScreen::suspend() {
  hand_back();
  shown_.clear();
  // If the shell had already taken the terminal, handing it back was itself the stop.
  sigset_t pending;
  ::sigpending(&pending);
  if (::sigismember(&pending, SIGCONT) == 0) raise_with_default_action(SIGTSTP);
  start_afresh();
}

void FullScreen::show(std::vector<std::string> lines) {
  std::string changes;
  for (size_t row = 0; row < lines.size(); ++row) {
    if (row < shown_.size() && shown_[row] == lines[row]) continue;
    changes += fmt::format("\x1b[{};1H\x1b[K{}", row + 1, lines[row]);
  }
  write_all(kStandardOutput, changes);
  shown_ = std::move(lines);
}

std::vector<std::string> FullScreen::read_keys() const {
  static const std::map<std::string_view, std::string> kNamed{
      {"A", "up"},   {"B", "down"},  {"C", "right"},    {"D", "left"},
      {"H", "home"}, {"1~", "home"}, {"7~", "home"},    {"F", "end"},
      {"4~", "end"}, {"8~", "end"},  {"5~", "page up"}, {"6~", "page down"}};
  std::array<char, 256> buffer{};
  const ssize_t count = ::read(keyboard_.get(), buffer.data(), buffer.size());
  if (count < 0 && (errno == EINTR || errno == EAGAIN)) return {};
  if (count <= 0) return {"gone"};
  std::vector<std::string> keys;
  for (std::string_view typed(buffer.data(), static_cast<size_t>(count)); !typed.empty();) {
    if (!typed.starts_with("\x1b[") && !typed.starts_with("\x1bO")) {
      keys.emplace_back(typed.substr(0, 1));
      typed.remove_prefix(1);
      continue;
    }
    typed.remove_prefix(2);
    const size_t length = std::min(typed.find_first_not_of("0123456789;"), typed.size()) + 1;
    if (const auto named = kNamed.find(typed.substr(0, length)); named != kNamed.end())
      keys.push_back(named->second);
    typed.remove_prefix(std::min(length, typed.size()));
  }
  return keys;
}

}  // namespace gputape::os

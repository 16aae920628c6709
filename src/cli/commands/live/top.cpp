#include "base/error.hpp"
#include "cli/commands/commands.hpp"
#include "cli/options/watch_options.hpp"
#include "cli/top/player.hpp"
#include "os/process/signals.hpp"
#include "os/system/environment.hpp"
#include "os/terminal/screen.hpp"

namespace gputape::cli {
namespace {

// False if a signal asks it to end.
bool obey_signals(const os::StopSignals& signals, os::FullScreen& screen) {
  while (const auto number = signals.take()) {
    if (number == SIGTSTP) {
      screen.suspend();
    } else if (number == SIGWINCH || number == SIGCONT) {
      screen.start_afresh();
    } else {
      return false;
    }
  }
  return true;
}

void show_until_quit(api::Watch& watch, const std::optional<std::string>& user) {
  const os::StopSignals signals({SIGWINCH, SIGTSTP, SIGCONT});
  os::FullScreen screen;
  Player player(watch, user);
  views::TextStyle style = views::TextStyle::of(os::kStandardOutput);
  while (obey_signals(signals, screen) && !watch.has_no_gpu()) {
    style.columns = screen.size().columns;
    screen.show(player.frame(screen.size().rows, style));
    // Its own recorder says when there is more, so there the time is only for a stuck driver.
    const int wait_ms = player.is_moving() ? 250 : watch.is_machine() ? 1200 : 1000;
    if (watch.has_no_gpu() ||
        !os::wait_readable({screen.keyboard(), signals.descriptor(), watch.descriptor()},
                           wait_ms)[0])
      continue;
    for (const std::string& key : screen.read_keys()) {
      if (key == "\f") screen.start_afresh();
      if (!player.press(key)) return;
    }
  }
}

}  // namespace

int top(Arguments arguments) {
  Options options("top [OPTIONS] [TAPE|FOLDER|LOG...]",
                  "Watch this machine's GPUs in the terminal. Given tapes, follow them if they are "
                  "being written, and otherwise replay them. Press h for help, and q to quit.");
  WatchOptions watch_options(options, "time between readings and frames (default: 1s)");
  std::optional<std::string> user;
  options.value("-u,--user", "NAME", user, "list only this user's processes");
  options.parse(arguments);
  if (!os::is_terminal(os::kStandardOutput) ||
      os::environment_value("TERM").value_or("dumb") == "dumb") {
    throw UsageError(
        "top needs a terminal that can move its cursor; for a script, use `gputape status`");
  }

  const std::unique_ptr<api::Watch> watch = watch_options.open(1000);
  show_until_quit(*watch, user);
  if (watch->has_no_gpu()) throw Error(watch->trouble());
  return 0;
}

}  // namespace gputape::cli

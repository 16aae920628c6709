#include <poll.h>

#include <csignal>

#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/stop_signals.hpp"
#include "cli/top/player.hpp"
#include "cli/top/screen.hpp"
#include "cli/watch_options.hpp"

namespace gputape::cli {
namespace {

// False if a signal asks it to end.
bool obey_signals(const StopSignals& signals, Screen& screen) {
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

void show_until_quit(Watch& watch) {
  const StopSignals signals({SIGWINCH, SIGTSTP, SIGCONT});
  Screen screen;
  Player player(watch);
  while (obey_signals(signals, screen) && !watch.has_no_gpu()) {
    screen.show(player.frame(screen.rows(), screen.style()));
    // Its own recorder says when there is more, so there the time is only for a stuck driver.
    const int wait_ms = player.is_replaying() ? 250 : watch.is_machine() ? 1200 : 1000;
    pollfd waiting[] = {{screen.keyboard(), POLLIN, 0},
                        {signals.descriptor(), POLLIN, 0},
                        {watch.descriptor(), POLLIN, 0}};
    if (watch.has_no_gpu() || ::poll(waiting, 3, wait_ms) <= 0 || waiting[0].revents == 0) continue;
    for (const std::string& key : screen.read_keys()) {
      if (key == "q" || key == "Q") return;
      if (key == "\f") screen.start_afresh();
      player.press(key);
    }
  }
}

}  // namespace

int top(Arguments arguments) {
  Options options("top [OPTIONS] [TAPE|FOLDER|LOG...]",
                  "Watch this machine's GPUs in the terminal. Given tapes, follow them if they are "
                  "being written, and else replay them. Keys: q quit; space pause; left, right, "
                  "home, end and 0 to 9 seek; [ and ] speed; + and - zoom; up and down scroll; p "
                  "processes.");
  WatchOptions watch_options(options, "time between readings and frames (default: 1s)");
  options.parse(arguments);
  Screen::require_terminal();

  const std::unique_ptr<Watch> watch = watch_options.open(1000);
  show_until_quit(*watch);
  if (watch->has_no_gpu()) throw Error(watch->trouble());
  return 0;
}

}  // namespace gputape::cli

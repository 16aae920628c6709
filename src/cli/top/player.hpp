#pragma once

#include "api/inputs/watch.hpp"
#include "cli/top/process_keys.hpp"
#include "os/system/clock.hpp"
#include "views/top/frame.hpp"

namespace gputape::cli {

// Where in time `top` is, and the history up to there. It follows what is being written, and
// replays what is not.
class Player {
 public:
  // With `user`, only that one's processes are listed at first.
  Player(api::Watch& watch, const std::optional<std::string>& user);

  // False if it asks to quit.
  bool press(const std::string& key);

  // Reads up to the present position.
  std::vector<std::string> frame(size_t rows, const views::TextStyle& style);

  // Whether the next frame may differ soon, with no key and no new reading.
  bool is_moving() const { return (!is_following_ && !is_paused_) || keys_.is_reading(); }

 private:
  void advance();
  void seek_to(Millis time_ms);
  std::string position() const;

  api::Watch& watch_;
  std::optional<analysis::History> history_;
  analysis::RunningJobs jobs_;
  views::TopState state_;
  ProcessKeys keys_;
  bool is_following_;
  bool is_paused_ = false;
  size_t zoom_ = 1;
  int speed_ = 1;
  SteadyTime advanced_at_ = os::steady_now();
};

}  // namespace gputape::cli

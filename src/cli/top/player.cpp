#include "cli/top/player.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "os/process/machine.hpp"

namespace gputape::cli {
namespace {

constexpr std::array<Millis, 5> kWindowsMs{15'000, 60'000, 300'000, 900'000, 3'600'000};
constexpr int kFastestReplay = 1024;

std::string clock_text(Millis length_ms) {
  const Millis s = std::max<Millis>(0, length_ms) / 1000;
  return s < 3600 ? fmt::format("{}:{:02}", s / 60, s % 60)
                  : fmt::format("{}:{:02}:{:02}", s / 3600, s / 60 % 60, s % 60);
}

}  // namespace

Player::Player(api::Watch& watch, const std::optional<std::string>& user)
    : watch_(watch), is_following_(watch.is_live() || watch.span().empty()) {
  // A tape's first instant has no reading yet.
  constexpr Millis kFirstReadingMs = 200;
  state_.now_ms = watch.span().from_ms + kFirstReadingMs;
  if (!is_following_ && watch.span().length_ms() <= kWindowsMs[0]) zoom_ = 0;
  state_.own_user =
      printable(ProcessInfo{0, 0, os::own_user(), os::user_name(os::own_user())}.user_label());
  if (user) state_.user = printable(*user);
}

bool Player::press(const std::string& key) {
  advance();
  if (!state_.page.empty()) {
    keys_.press_on_page(key, state_);
    return key != "gone";
  }
  if (key == "q" || key == "Q" || key == "gone") return false;
  if (history_) keys_.press(key, *history_, state_);
  const Millis stride_ms = kWindowsMs[zoom_] / 6;
  if (key == " ") {
    is_paused_ = !is_paused_;
    is_following_ = false;
  }
  if (key == "left") seek_to(state_.now_ms - stride_ms);
  if (key == "right") seek_to(state_.now_ms + stride_ms);
  if (key == "home") seek_to(0);
  if (key == "end") {
    seek_to(TimeRange::kForever);
    is_paused_ = false;
  }
  if (key.size() == 1 && key[0] >= '0' && key[0] <= '9')
    seek_to(watch_.span().from_ms + watch_.span().length_ms() * (key[0] - '0') / 10);
  if (key == "]") speed_ = std::min(speed_ * 2, kFastestReplay);
  if (key == "[") speed_ = std::max(speed_ / 2, 1);
  if (key == "+" || key == "=" || key == "-") {
    zoom_ =
        key == "-" ? std::min(zoom_ + 1, kWindowsMs.size() - 1) : std::max<size_t>(zoom_, 1) - 1;
    history_.reset();
  }
  return true;
}

void Player::seek_to(Millis time_ms) {
  if (watch_.span().empty()) return;
  state_.now_ms = std::clamp(time_ms, watch_.span().from_ms, watch_.now_ms());
  is_following_ = false;
}

void Player::advance() {
  const SteadyTime before = std::exchange(advanced_at_, os::steady_now());
  if (is_paused_) return;
  state_.now_ms += millis_between(before, advanced_at_) * speed_;
  is_following_ |= state_.now_ms >= watch_.now_ms();
  if (is_following_) state_.now_ms = watch_.now_ms();
}

std::string Player::position() const {
  if (is_following_ && (watch_.is_live() || watch_.span().empty())) return "live";
  const TimeRange span = watch_.span();
  const std::string doing = is_following_ ? "ended"
                            : is_paused_  ? "paused"
                            : speed_ > 1  ? fmt::format("replay x{}", speed_)
                                          : "replay";
  return fmt::format("{} {} of {}", doing, clock_text(state_.now_ms - span.from_ms),
                     clock_text(watch_.now_ms() - span.from_ms));
}

std::vector<std::string> Player::frame(size_t rows, const views::TextStyle& style) {
  // Up to this long after the newest reading, the charts end with it and not with a gap.
  constexpr Millis kUsualDelayMs = 2500;
  watch_.refresh();
  advance();
  const Millis window_ms = kWindowsMs[zoom_];
  const Millis now_ms = state_.now_ms;
  const TimeRange range{now_ms - window_ms - kUsualDelayMs, now_ms};
  // Two or more for each column of a chart.
  const Millis step_ms =
      window_ms / std::clamp<Millis>(static_cast<Millis>(style.columns), 100, 400);
  const bool goes_on = history_ && history_->step_ms() == step_ms && !history_->gpus().empty() &&
                       range.holds(history_->range().to_ms - kUsualDelayMs);
  // A tape's end can come a little before the time that was guessed for it.
  const bool has_read_past = history_ && history_->range().to_ms > now_ms && !is_following_;
  if (goes_on && !has_read_past) {
    history_->slide_to(range);
  } else {
    history_.emplace(range, analysis::History::Shape{step_ms, views::top_curves()});
  }
  if (auto tapes = watch_.open(history_->unread())) {
    history_->read(*tapes);
    jobs_.read(*tapes);
    state_.is_dated = tapes->is_dated();
  }
  const Millis newest_ms = watch_.span().to_ms;
  const Millis end_ms = now_ms - newest_ms < kUsualDelayMs ? std::min(now_ms, newest_ms) : now_ms;
  state_.charted = {end_ms - window_ms, end_ms};
  state_.jobs = jobs_.at(now_ms);
  state_.position = position();
  state_.notice = printable(watch_.trouble());
  keys_.show_stack(state_);
  return views::top_frame(*history_, state_, rows, style);
}

}  // namespace gputape::cli

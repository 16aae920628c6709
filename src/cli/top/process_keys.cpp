#include "cli/top/process_keys.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/output/process_stacks.hpp"
#include "os/process/machine.hpp"
#include "os/process/proc.hpp"
#include "os/process/spare_thread.hpp"
#include "os/system/clock.hpp"
#include "os/system/environment.hpp"
#include "views/text/phrases.hpp"
#include "views/top/frame.hpp"

namespace gputape::cli {
namespace {

using views::TopProcess;
using views::TopState;

void scroll(size_t& first, bool is_down, size_t rows) {
  first = is_down ? first + rows : first - std::min(first, rows);
}

auto selected_in(const std::vector<TopProcess>& listed, const TopState& state) {
  return std::find_if(listed.begin(), listed.end(),
                      [&](auto& of) { return state.selected == of.key(); });
}

void move_selection(const std::vector<TopProcess>& listed, TopState& state, bool is_down) {
  if (listed.empty()) return scroll(state.scrolled_gpus, is_down, 1);
  auto next = selected_in(listed, state);
  if (next == listed.end()) {
    next = is_down ? listed.begin() : listed.end() - 1;
  } else if (is_down ? next + 1 != listed.end() : next != listed.begin()) {
    next += is_down ? 1 : -1;
  }
  state.selected = next->key();
}

// One's own first.
std::optional<std::string> next_user(const analysis::History& history, const TopState& state) {
  if (!state.user) return state.own_user;
  std::set<std::string> others;
  for (const TopProcess& of : views::present_processes(history, state.now_ms))
    others.insert(views::user_of(*of.use));
  others.erase(state.own_user);
  const auto next = state.user == state.own_user ? others.begin() : others.upper_bound(*state.user);
  return next == others.end() ? std::nullopt : std::optional(*next);
}

// Empty if it may be read.
std::string why_unread(const TopProcess& of) {
  if (of.use->info.uid != os::own_user())
    return "Only the stack of one of your own processes is shown.";
  if (of.gpu->host != os::host_name())
    return "It is on another host; run `gputape stacks PID` there.";
  // In a replay, its PID may be another process's by now.
  constexpr Millis kStartBlurMs = 3000;
  const auto& started_ms = of.use->info.started_unix_ms;
  const auto stat =
      os::read_stat(os::process_of(static_cast<pid_t>(of.use->process.pid)).value_or(0));
  if (!started_ms) return "The tape does not say when it started; give `gputape stacks` its PID.";
  if (!stat ||
      std::abs(os::unix_now_ms() - os::age_ms(stat->start_ticks) - *started_ms) > kStartBlurMs)
    return "It has ended.";
  return "";
}

}  // namespace

void ProcessKeys::press(const std::string& key, const analysis::History& history, TopState& state) {
  const std::vector<TopProcess> listed = views::listed_processes(history, state);
  if (key == "down" || key == "up") move_selection(listed, state, key == "down");
  if (key == "page down" || key == "page up") scroll(state.scrolled_gpus, key == "page down", 4);
  if (key == "\x1b" || key.starts_with("page ")) state.selected.reset();
  if (key == "s") {
    state.order = static_cast<views::ProcessOrder>((static_cast<size_t>(state.order) + 1) %
                                                   views::kProcessOrders.size());
  }
  if (key == "r") state.is_reversed = !state.is_reversed;
  if (key == "u") state.user = next_user(history, state);
  if (key == "p") state.shows_only_processes = !state.shows_only_processes;
  if (key == "h" || key == "?") state.page = views::top_help();
  if (key == "\n" || key == "\r" || key == "t") read_stack(listed, state);
}

void ProcessKeys::press_on_page(const std::string& key, TopState& state) {
  if (key == "down" || key == "up" || key.starts_with("page "))
    return scroll(state.scrolled_page, key.ends_with("down"), key.starts_with("page ") ? 20 : 1);
  state.page.clear();
  state.scrolled_page = 0;
  stack_ = {};
}

void ProcessKeys::read_stack(const std::vector<TopProcess>& listed, TopState& state) {
  auto chosen = selected_in(listed, state);
  if (chosen == listed.end()) {
    chosen = std::find_if(listed.begin(), listed.end(),
                          [](auto& of) { return of.use->info.uid == os::own_user(); });
  }
  if (chosen == listed.end()) {
    state.page = {"None of these processes is yours, so there is no stack to show."};
    return;
  }
  const auto pid = static_cast<int>(chosen->use->process.pid);
  state.page = {fmt::format("Process {} of {}: {}", pid, views::user_of(*chosen->use),
                            views::command_of(*chosen->use, 2048)),
                "", why_unread(*chosen)};
  if (!state.page.back().empty()) return;
  const auto reading = std::make_shared<std::packaged_task<std::vector<std::string>()>>([pid] {
    const StacksText found = stacks_below(pid, {200});
    const auto parts = split(found.text, '\n');
    std::vector<std::string> lines(parts.begin(), parts.end());
    for (const std::string& note : found.notes) lines.push_back(printable(note));
    return lines;
  });
  stack_ = reading->get_future();
  state.page.back() = "Reading its stack...";
  if (!os::start_spare_thread([reading] { (*reading)(); })) (*reading)();
}

void ProcessKeys::show_stack(TopState& state) {
  if (!stack_.valid() ||
      stack_.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready)
    return;
  state.page.pop_back();
  for (std::string& line : stack_.get()) state.page.push_back(std::move(line));
}

}  // namespace gputape::cli

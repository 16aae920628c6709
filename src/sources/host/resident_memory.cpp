#include "sources/host/resident_memory.hpp"

#include <algorithm>
#include <cmath>
#include <thread>
#include <utility>

#include "os/system/clock.hpp"

namespace gputape::sources {

double ResidentMemory::total_mib(
    std::span<const Process> processes,
    const std::function<std::optional<double>(pid_t)>& anonymous_mib_of) {
  constexpr double kNegligibleMib = 32;
  double sum_mib = 0;
  double largest_mib = 0;
  for (const Process& process : processes) {
    sum_mib += process.stat.rss_mib;
    largest_mib = std::max(largest_mib, process.stat.rss_mib);
  }
  take_survey();
  close_accounts(processes);
  if (sum_mib - largest_mib <= kNegligibleMib) return sum_mib;

  double total_mib = 0;
  double most_anonymous_mib = 0;
  for (const auto& [pid, stat] : processes) {
    const double anonymous_mib = anonymous_mib_of(pid).value_or(0);
    // Until it is surveyed, a new process is taken to share all that it can.
    const Account fresh{stat.start_ticks, stat.parent, std::min(anonymous_mib, most_anonymous_mib)};
    Account& account = accounts_.try_emplace(pid, fresh).first->second;
    // Copying a shared page leaves the resident size as it was, but takes a fault.
    changed_mib_ += std::abs(stat.rss_mib - std::exchange(account.rss_mib, stat.rss_mib)) +
                    stat.faulted_mib - std::exchange(account.faulted_mib, stat.faulted_mib);
    total_mib += std::max(0.0, anonymous_mib - account.overlap_mib);
    most_anonymous_mib = std::max(most_anonymous_mib, anonymous_mib);
  }
  // The kernel also merges and splits pages by itself, and gVisor counts no faults.
  constexpr std::chrono::minutes kLongestRest(2);
  static const bool counts_faults = !os::on_gvisor();
  if (changed_mib_ > total_mib / 100 || !counts_faults ||
      os::steady_now() - surveyed_at_ > kLongestRest)
    start_survey();
  return std::clamp(total_mib, largest_mib, sum_mib);
}

// What a process shared stays with the others when it ends, and most likely with its parent.
void ResidentMemory::close_accounts(std::span<const Process> processes) {
  Accounts open;
  for (const auto& [pid, stat] : processes) {
    const auto account = accounts_.find(pid);
    if (account != accounts_.end() && account->second.start_ticks == stat.start_ticks)
      open.insert(accounts_.extract(account));
  }
  for (const auto& [pid, closed] : accounts_) {
    changed_mib_ += closed.rss_mib;
    const auto parent = open.find(closed.parent);
    if (parent == open.end()) continue;
    double& overlap_mib = parent->second.overlap_mib;
    overlap_mib -= std::clamp(overlap_mib, 0.0, closed.shared_mib);
  }
  accounts_ = std::move(open);
}

ResidentMemory::Survey ResidentMemory::survey(const Accounts& accounts) {
  constexpr double kShareOfCore = 0.005;
  Survey found;
  for (auto [pid, account] : accounts) {
    const auto share = os::read_memory_share(pid);
    const auto anonymous_mib = os::ProcessCounters(pid).anonymous_mib();
    if (!share || !anonymous_mib) continue;
    account.overlap_mib = *anonymous_mib - share->proportional_mib;
    account.shared_mib = std::max(0.0, share->proportional_mib - share->private_mib);
    found.accounts[pid] = account;
  }
  const std::chrono::duration<double> rest(os::thread_cpu_s() / kShareOfCore);
  found.rest = std::chrono::duration_cast<SteadyTime::duration>(rest);
  return found;
}

void ResidentMemory::start_survey() {
  if (survey_.valid() || os::steady_now() < next_survey_at_) return;
  // Not std::async, whose future would wait for a read that blocks.
  std::packaged_task task([accounts = accounts_] { return survey(accounts); });
  std::future<Survey> result = task.get_future();
  try {
    std::thread(std::move(task)).detach();
    survey_ = std::move(result);
    surveyed_at_ = os::steady_now();
    changed_mib_ = 0;
  } catch (const std::system_error&) {
    next_survey_at_ = os::steady_now() + std::chrono::seconds(10);
  }
}

void ResidentMemory::take_survey() {
  if (!survey_.valid() || survey_.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    return;
  const Survey found = survey_.get();
  // Rests can be put off this long, as workers copy most of their pages soon after they begin.
  constexpr std::chrono::seconds kCredit(60);
  next_survey_at_ = std::max(next_survey_at_, os::steady_now() - kCredit) + found.rest;
  for (const auto& [pid, account] : found.accounts) {
    const auto open = accounts_.find(pid);
    if (open == accounts_.end() || open->second.start_ticks != account.start_ticks) continue;
    open->second.overlap_mib = account.overlap_mib;
    open->second.shared_mib = account.shared_mib;
  }
}

}  // namespace gputape::sources

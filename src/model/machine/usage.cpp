#include "model/machine/usage.hpp"

#include <set>
#include <tuple>

namespace gputape::inline model {

void Account::add(const Account& more) {
  // No tape can then make a sum overflow.
  constexpr std::int64_t kMost = std::int64_t{1} << 60;
  for (const auto part : {&Account::held_ms, &Account::idle_ms, &Account::unjudged_ms,
                          &Account::unmetered_ms, &Account::energy_mj})
    this->*part = std::min(kMost, this->*part + more.*part);
}

void Usage::add(const Usage& later) {
  constexpr Millis kShortestKeptMs = 60'000;
  constexpr size_t kMostKept = 256;
  for (const auto& [key, account] : later.accounts) accounts[key].add(account);
  for (const auto& [user, mib] : later.peaks_mib) peaks_mib[user] = std::max(peaks_mib[user], mib);
  host = later.host;

  std::set<std::tuple<SourceId, std::uint32_t, Millis>> continued;
  for (const ProcessState& of : later.processes)
    continued.emplace(of.source, of.pid, later.idle_time_of(of).from_ms);
  std::erase_if(processes, [&](const ProcessState& of) {
    return of.idle_ms < kShortestKeptMs ||
           continued.contains({of.source, of.pid, idle_time_of(of).from_ms});
  });
  if (processes.size() > kMostKept) {
    std::stable_sort(processes.begin(), processes.end(),
                     [](const auto& a, const auto& b) { return a.idle_ms > b.idle_ms; });
    processes.resize(kMostKept);
  }
  const Millis gain_ms = std::max<Millis>(0, later.time_ms - time_ms);
  for (ProcessState& of : processes) of.before_end_ms += gain_ms;
  processes.insert(processes.end(), later.processes.begin(), later.processes.end());
  time_ms += gain_ms;
  length_ms += gain_ms;
}

}  // namespace gputape::inline model

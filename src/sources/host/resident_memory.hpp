#pragma once

#include <functional>
#include <future>
#include <map>
#include <span>

#include "base/time.hpp"
#include "os/process/proc.hpp"

namespace gputape::sources {

// The resident memory of some processes, with the pages that they share counted once.
//
// Only their page tables tell what they share, and those are slow to read. So a thread surveys them
// when they may have changed, and nothing waits for it. Between surveys, each process is followed
// by the growth of its anonymous memory.
class ResidentMemory {
 public:
  struct Process {
    pid_t pid = 0;
    os::ProcessStat stat;
  };

  // Parents come before their children.
  double total_mib(std::span<const Process> processes,
                   const std::function<std::optional<double>(pid_t)>& anonymous_mib_of);

 private:
  struct Account {
    std::uint64_t start_ticks = 0;
    pid_t parent = 0;
    double overlap_mib = 0;  // by which its anonymous memory exceeds its part of the total
    double shared_mib = 0;   // how much of that part is of pages that others have too
    double rss_mib = 0;      // at the last reading, as is the next
    double faulted_mib = 0;
  };
  using Accounts = std::map<pid_t, Account>;

  struct Survey {
    Accounts accounts;
    SteadyTime::duration rest{};
  };

  static Survey survey(const Accounts& accounts);
  void start_survey();
  void take_survey();
  void close_accounts(std::span<const Process> processes);

  Accounts accounts_;
  std::future<Survey> survey_;
  SteadyTime next_survey_at_ = SteadyTime::min();
  SteadyTime surveyed_at_;
  double changed_mib_ = 0;  // how much may have been shared or copied since then
};

}  // namespace gputape::sources

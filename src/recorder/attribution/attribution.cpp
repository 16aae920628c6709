#include "recorder/attribution/attribution.hpp"

#include <algorithm>
#include <utility>

namespace gputape::recorder {
namespace {

// A desktop, or an old driver's own reserve, takes up to this much without computing.
constexpr std::int64_t kIdleMemoryMib = 2048;
constexpr std::int64_t kDesktopNoiseMib = 256;
constexpr double kIdleUtilizationPct = 10;

// Utilization samples name a process for this long after it has gone.
constexpr Millis kRememberMs = 15'000;

// A sandbox is one process to the driver, which lists all that runs in it under this number.
constexpr std::uint32_t kSandboxPid = 1;

}  // namespace

// A number that was missing from the previous list may be another process's by now.
bool Attribution::is_new(std::uint32_t id) const {
  const auto known = known_.find(id);
  return known == known_.end() || known->second.seen_ms != listed_ms_;
}

std::vector<std::uint32_t> Attribution::newcomers(const sources::Listing& listing) const {
  std::vector<std::uint32_t> ids;
  for (const sources::ListedProcess& process : listing.processes) {
    if (!rules_.are_foreign && is_new(process.pid)) ids.push_back(process.pid);
  }
  return ids;
}

std::map<std::uint32_t, LocalProcess> Attribution::resized(const sources::Listing& listing) const {
  std::map<std::uint32_t, LocalProcess> found;
  for (const sources::ListedProcess& process : listing.processes) {
    const Known* known = is_new(process.pid) ? nullptr : &known_.at(process.pid);
    if (known != nullptr && known->owner.kind == ProcessOwner::Kind::job && known->owner.process &&
        known->memory_mib != process.memory_mib)
      found[process.pid] = *known->owner.process;
  }
  return found;
}

Attribution::Known& Attribution::know(std::uint32_t id, const Owners& owners, Millis time_ms) {
  const bool is_replaced = !is_new(id) && owners.contains(id) && owners.at(id).process;
  if (is_new(id) || is_replaced)
    known_[id] = {owners.contains(id) ? owners.at(id) : ProcessOwner{}};
  Known& known = known_[id];
  ++known.sightings;
  known.seen_ms = time_ms;
  return known;
}

bool Attribution::may_stand_for_job(std::uint32_t id, const Known& known) const {
  using enum ProcessOwner::Kind;
  return has_baseline_ && !known.was_there_before && known.owner.kind != job &&
         (rules_.may_be_foreign || known.owner.kind == nobody || id == kSandboxPid);
}

Attribution::Census Attribution::take(const sources::Listing& listing, const Owners& owners,
                                      Millis time_ms, bool pids_match) {
  Census census;
  census.job_memory_mib = 0;
  bool sizes_are_known = true;
  std::int64_t doubtful = 0;
  std::map<std::uint32_t, Known> listed;
  for (const sources::ListedProcess& process : listing.processes) {
    // MPS and MIG can list a process more than once.
    const auto [place, is_first] = listed.try_emplace(process.pid);
    if (is_first) place->second = know(process.pid, owners, time_ms);
    known_[process.pid].memory_mib = process.memory_mib;
    const Known& known = place->second;
    const bool in_job = known.owner.kind == ProcessOwner::Kind::job;
    const bool is_unsettled =
        known.owner.kind == ProcessOwner::Kind::nobody && known.sightings == 1;
    sizes_are_known &= process.memory_mib.has_value();
    census.is_unsettled |= is_unsettled;
    if (in_job) {
      seen_job_ = true;
      seen_job_memory_ |= process.memory_mib.has_value();
      if (!process.memory_mib) census.job_memory_mib.reset();
      if (census.job_memory_mib) *census.job_memory_mib += *process.memory_mib;
    } else if (!is_unsettled && process.computes) {
      ++(may_stand_for_job(process.pid, known) ? doubtful : census.others);
      has_seen_sandbox_ |= process.pid == kSandboxPid;
    }
    const bool name_is_sure = in_job || !rules_.may_be_foreign;
    census.processes.push_back({process.pid, process.memory_mib, in_job,
                                name_is_sure ? known.owner.name : "", process.computes});
    if (is_first) {
      census.occupants.push_back({process.pid, process.memory_mib, process.computes, in_job,
                                  name_is_sure ? known.owner.process : std::nullopt});
    }
  }
  has_seen_other_ |= doubtful > 0;
  if (pids_match || seen_job_) census.others += doubtful;
  // Another container's processes are not listed. One list alone can have raced with a free.
  const bool has_hidden_memory =
      sizes_are_known && !rules_.are_partial && listing.unexplained_mib > kIdleMemoryMib;
  if (std::exchange(had_hidden_memory_, has_hidden_memory) && has_hidden_memory) {
    ++census.others;
    census.occupants.push_back({Occupant::kHidden, listing.unexplained_mib});
  }

  if (rules_.are_partial) note_unlisted(listing.unexplained_mib);
  if (!has_baseline_) first_listing_ = listing;
  listed_ms_ = time_ms;
  std::erase_if(known_,
                [&](const auto& entry) { return time_ms - entry.second.seen_ms > kRememberMs; });
  return census;
}

// One list alone can have raced with a free, or with a process's end.
void Attribution::note_unlisted(std::int64_t mib) {
  const auto before_mib = std::exchange(unlisted_mib_, mib).value_or(mib);
  const std::int64_t sure_mib = std::max(before_mib, mib);
  least_unlisted_mib_ = std::min(least_unlisted_mib_.value_or(sure_mib), sure_mib);
  has_unlisted_rise_ |= std::min(before_mib, mib) - *least_unlisted_mib_ > kDesktopNoiseMib;
}

void Attribution::set_baseline(std::optional<std::int64_t> used_mib,
                               std::optional<double> utilization_pct, bool job_has_begun) {
  has_baseline_ = true;
  for (auto& [id, known] : known_) known.was_there_before = !job_has_begun;
  for (const sources::ListedProcess& process :
       first_listing_.value_or(sources::Listing()).processes)
    has_seen_other_ |= process.computes && may_stand_for_job(process.pid, known_[process.pid]);
  // A first reading can be 100% on a GPU on which nothing runs, as its empty memory shows.
  if (!used_mib ||
      (*used_mib > sources::kMemoryNoiseMib && utilization_pct.value_or(0) > kIdleUtilizationPct))
    return;
  std::int64_t unexplained_mib = *used_mib;
  if (first_listing_) {
    const auto& processes = first_listing_->processes;
    const auto computes = [](const sources::ListedProcess& process) { return process.computes; };
    if (std::any_of(processes.begin(), processes.end(), computes)) return;
    unexplained_mib = first_listing_->unexplained_mib;
  }
  if (unexplained_mib <= (job_has_begun ? sources::kMemoryNoiseMib : kIdleMemoryMib) ||
      (first_listing_ && rules_.are_partial && !job_has_begun)) {
    baseline_mib_ = used_mib;
  }
}

std::optional<std::int64_t> Attribution::take_memory(std::int64_t used_mib) {
  least_used_mib_ = std::min(least_used_mib_.value_or(used_mib), used_mib);
  has_risen_ |= used_mib - *least_used_mib_ > sources::kMemoryNoiseMib;
  if (!baseline_mib_) return std::nullopt;
  return std::max<std::int64_t>(0, used_mib - *baseline_mib_);
}

double Attribution::job_utilization_pct(const sources::ProcessLoads& loads) const {
  double sum_pct = 0;
  double all_pct = 0;
  for (const auto& [id, utilization_pct] : loads.utilization_pct) {
    all_pct += utilization_pct;
    const auto known = known_.find(id);
    if (known != known_.end() && known->second.owner.kind == ProcessOwner::Kind::job) {
      sum_pct += utilization_pct;
    }
  }
  // Processes that together claim more than there is divide it.
  return all_pct > 100 ? 100 * sum_pct / all_pct : sum_pct;
}

Attribution::Verdict Attribution::verdict(bool pids_match) const {
  using enum JobMemoryMethod;
  if (seen_job_) return {seen_job_memory_ ? process : baseline_mib_ ? device_delta : unknown, true};
  if (listed_ms_) {
    const bool job_may_be_here = has_seen_other_ || has_unlisted_rise_ ||
                                 ((rules_.may_be_foreign || has_seen_sandbox_) && has_risen_);
    if (pids_match || !job_may_be_here) return {process, false};
  }
  return verdict_without_lists();
}

Attribution::Verdict Attribution::verdict_without_lists() const {
  if (baseline_mib_)
    return {JobMemoryMethod::device_delta, seen_job_ || has_risen_ || has_seen_other_};
  return {JobMemoryMethod::unknown, seen_job_ ? std::optional(true) : std::nullopt};
}

}  // namespace gputape::recorder

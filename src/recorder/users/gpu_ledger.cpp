#include "recorder/users/gpu_ledger.hpp"

#include <cmath>
#include <utility>

namespace gputape::recorder {

void GpuLedger::Mean::add(std::optional<double> value, double more) {
  sum += value.value_or(0) * more;
  weight += value ? more : 0;
}

std::optional<double> GpuLedger::Mean::value() const {
  return weight > 0 ? std::optional(sum / weight) : std::nullopt;
}

bool GpuLedger::take(const GpuLook& look, Millis now_ms, Millis interval_ms, bool must_settle) {
  const bool is_metered = look.power_w || look.energy_j;
  const auto before_ms = std::exchange(looked_ms_, now_ms);
  if (before_ms && !is_gap({*before_ms, 0, interval_ms}, {now_ms})) {
    count_time(look, static_cast<double>(now_ms - *before_ms));
    count_energy(look, static_cast<double>(now_ms - *before_ms));
  } else {
    // Nobody is charged for what was not seen, or called idle in it.
    settle({}, now_ms, is_metered);
    holders_.clear();
    counter_j_ = look.energy_j;
    since_counter_j_ = 0;
  }

  for (auto& [pid, holder] : holders_) holder.is_here = false;
  for (const Occupant& occupant : look.occupants) {
    Holder& holder =
        holders_.try_emplace(occupant.pid, Holder{occupant, true, now_ms}).first->second;
    holder.occupant = occupant;
    holder.is_here = true;
  }
  const LastLoads& loads = *look.loads;
  const bool is_due = loads.utilization_pct ? loads.time_ms > window_.from_ms
                                            : now_ms - window_.from_ms >= interval_ms * 9 / 10;
  if (is_due || must_settle) settle(loads, now_ms, is_metered);
  return is_due || must_settle;
}

// What a process denies to others is its memory.
void GpuLedger::count_time(const GpuLook& look, double length_ms) {
  const auto holds = [](const Holder& of) { return of.is_here && of.occupant.computes; };
  const bool are_sizes_known = std::all_of(holders_.begin(), holders_.end(), [&](const auto& of) {
    return !holds(of.second) || of.second.occupant.memory_mib > 0;
  });
  const auto weight_of = [&](const Holder& of) {
    return !holds(of) ? 0 : are_sizes_known ? static_cast<double>(*of.occupant.memory_mib) : 1;
  };
  double all = 0;
  for (const auto& [pid, holder] : holders_) all += weight_of(holder);
  for (auto& [pid, holder] : holders_) {
    if (holds(holder)) holder.held_ms += length_ms * weight_of(holder) / all;
  }
  window_.utilization_pct.add(look.utilization_pct, length_ms);
  window_.held.add(all > 0 ? 1 : 0, length_ms * look.power_w.value_or(1));
}

// Power says when the energy was used, and the counter how much it was.
void GpuLedger::count_energy(const GpuLook& look, double length_ms) {
  const double by_power_j = look.power_w.value_or(0) * length_ms / 1000;
  unsettled_j_ += by_power_j;
  since_counter_j_ += by_power_j;
  if (!look.energy_j || look.energy_j == counter_j_) return;
  if (counter_j_) unsettled_j_ += *look.energy_j - *counter_j_ - since_counter_j_;
  counter_j_ = look.energy_j;
  since_counter_j_ = 0;
}

// Nothing if it cannot be told who computed.
std::optional<std::map<std::uint32_t, double>> GpuLedger::loads_in_window(
    const LastLoads& loads) const {
  const auto whole_pct = window_.utilization_pct.value();
  std::map<std::uint32_t, double> by_pid;
  const bool is_told = loads.utilization_pct && loads.time_ms > window_.from_ms;
  if (is_told) by_pid = *loads.utilization_pct;
  double told_pct = 0;
  for (const auto& [pid, pct] : by_pid) told_pct += pct;
  if (told_pct > 0) {
    by_pid[Occupant::kHidden] = std::max(0.0, whole_pct.value_or(0) - told_pct);
    return by_pid;
  }
  if (whole_pct ? *whole_pct == 0 : is_told) return by_pid;
  std::vector<std::uint32_t> candidates;
  for (const auto& [pid, holder] : holders_) {
    if (holder.held_ms > 0) candidates.push_back(pid);
  }
  if (!whole_pct || candidates.size() != 1) return std::nullopt;
  by_pid[candidates.front()] = *whole_pct;
  return by_pid;
}

void GpuLedger::settle(const LastLoads& loads, Millis now_ms, bool is_metered) {
  const auto by_pid = loads_in_window(loads);
  const auto load_of = [&](std::uint32_t pid) -> std::optional<double> {
    if (!by_pid) return std::nullopt;
    return by_pid->contains(pid) ? by_pid->at(pid) : 0;
  };
  double all_pct = 0;
  double all_ms = 0;
  for (const auto& [pid, holder] : holders_) {
    all_pct += holder.held_ms > 0 ? load_of(pid).value_or(0) : 0;
    all_ms += holder.held_ms;
  }
  const double window_j = std::max(0.0, unsettled_j_);
  unsettled_j_ -= window_j;
  const double held_j = window_j * window_.held.value().value_or(0);
  for (auto& [pid, holder] : holders_) {
    const auto load_pct = load_of(pid);
    if (load_pct != 0) holder.active_ms = now_ms;
    holder.utilization_pct.add(load_pct, static_cast<double>(now_ms - window_.from_ms));
    const double held_ms = std::exchange(holder.held_ms, 0);
    if (held_ms == 0) continue;
    Sums& sums = sums_[holder.occupant.uid()];
    sums.held_ms += held_ms;
    sums.idle_ms += load_pct == 0 ? held_ms : 0;
    sums.unjudged_ms += load_pct ? 0 : held_ms;
    sums.unmetered_ms += is_metered ? 0 : held_ms;
    sums.energy_j += held_j * (all_pct > 0 ? *load_pct / all_pct : held_ms / all_ms);
  }
  std::erase_if(holders_, [](const auto& of) { return !of.second.is_here; });
  window_ = {now_ms};
}

std::optional<Millis> GpuLedger::active_ms(std::uint32_t pid) const {
  const auto holder = holders_.find(pid);
  return holder == holders_.end() ? std::nullopt : std::optional(holder->second.active_ms);
}

std::optional<double> GpuLedger::utilization_pct(std::uint32_t pid) const {
  const auto holder = holders_.find(pid);
  return holder == holders_.end() ? std::nullopt : holder->second.utilization_pct.value();
}

void GpuLedger::drain(SourceId source, Usage& usage) {
  for (const auto& [user, of] : std::exchange(sums_, {})) {
    usage.accounts[{source, user}] = {std::llround(of.held_ms), std::llround(of.idle_ms),
                                      std::llround(of.unjudged_ms), std::llround(of.unmetered_ms),
                                      std::llround(of.energy_j * 1000)};
  }
  for (auto& [pid, holder] : holders_) holder.utilization_pct = {};
}

}  // namespace gputape::recorder

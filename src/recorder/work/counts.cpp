#include "recorder/work/counts.hpp"

#include <fmt/format.h>

namespace gputape::recorder {

std::optional<size_t> Counts::number_of(const std::string& name, double amount) {
  if (!(amount >= 0) || name.empty()) {
    warn_("a count was left out: it needs a name and a number of 0 or more");
    return std::nullopt;
  }
  const auto number =
      static_cast<size_t>(std::find(names_.begin(), names_.end(), name) - names_.begin());
  if (number == totals_.size()) {
    warn_(fmt::format("a job can count under {} names, so later ones are left out; use fewer",
                      totals_.size()));
    return std::nullopt;
  }
  if (!to_stored(kCountMetrics[number], totals_[number].value + amount)) {
    warn_(fmt::format("the count of \"{}\" would pass 10^15, so it is too low; use a larger unit",
                      name));
    return std::nullopt;
  }
  if (number == names_.size()) names_.push_back(name);
  return number;
}

void Counts::add(const std::string& name, double amount, Millis time_ms) {
  if (const auto number = number_of(name, amount)) totals_[*number].pending[time_ms] += amount;
}

void Counts::add_rise(const std::string& name, double amount, Millis time_ms) {
  const auto number = number_of(name, amount);
  if (!number) return;
  if (!totals_[*number].written_ms) write(*number, std::max<Millis>(0, time_ms - 1000));
  totals_[*number].value += amount;
  write(*number, time_ms);
}

void Counts::write() {
  for (size_t number = 0; number < names_.size(); ++number) {
    Total& total = totals_[number];
    for (const auto& [time_ms, amount] : std::exchange(total.pending, {})) {
      if (total.written_ms < time_ms) write(number, time_ms);
      total.value += amount;
      write(number, time_ms + 1);
    }
  }
}

void Counts::write(size_t number, Millis time_ms) {
  constexpr Millis kIntervalMs = 1000;
  Total& total = totals_[number];
  total.written_ms = std::max(time_ms, total.written_ms.value_or(0));
  recording_.add({kHost, kCountMetrics[number]}, total.value, *total.written_ms, kIntervalMs);
}

}  // namespace gputape::recorder

#include "sources/amd/device.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "sources/amd/processes.hpp"

namespace gputape::sources::amd {
namespace {

Result unsupported(const char* reason = "not supported") { return {Outcome::unsupported, reason}; }

Millis steady_ms() { return millis_between(SteadyTime(), os::steady_now()); }

}  // namespace

AmdDevice::AmdDevice(std::shared_ptr<Card> card, Node node, std::string processes, Traits traits,
                     std::shared_ptr<Meters> meters)
    : card_(std::move(card)),
      node_(std::move(node)),
      processes_(std::move(processes)),
      traits_(traits),
      meters_(std::move(meters)) {
  using enum Metric;
  const auto add = [&](Probe probe, Sense sense) {
    probes_.push_back(std::move(probe));
    senses_.push_back(sense);
  };
  add({"utilization", true, {utilization_pct}},
      node_.partition ? &AmdDevice::read_partition_utilization : &AmdDevice::read_utilization);
  add({"memory busy", true, {memory_busy_pct}}, &AmdDevice::read_memory_busy);
  add({"memory", true, {memory_used_mib, memory_free_mib, memory_total_mib}},
      &AmdDevice::read_memory);
  add({"power", true, {power_w}}, &AmdDevice::read_power);
  add({"energy", false, {energy_j}, true}, &AmdDevice::read_energy);
  add({"power limit", false, {power_limit_w}}, &AmdDevice::read_power_limit);
  add({"temperature", false, {temperature_c}}, &AmdDevice::read_temperature);
  add({"memory temperature", false, {memory_temperature_c}}, &AmdDevice::read_memory_temperature);
  add({"fan", false, {fan_pct}}, &AmdDevice::read_fan);
  add({"clock", false, {sm_clock_mhz}}, &AmdDevice::read_clock);
  add({"memory clock", false, {memory_clock_mhz}}, &AmdDevice::read_memory_clock);
  add({"throttling", false, {power_throttled_pct, thermal_throttled_pct}, traits.counts_throttling},
      &AmdDevice::read_throttling);
}

std::span<const Reading> AmdDevice::read(size_t probe) {
  readings_.clear();
  if (card_->is_asleep()) {
    for (const Metric metric : probes_[probe].metrics) put(metric, {{Outcome::asleep, kAsleep}});
  } else {
    (this->*senses_[probe])();
  }
  return readings_;
}

void AmdDevice::describe(DeviceInfo& info) const {
  if (info.power_reading != power_reading_) info.power_reading = power_reading_;
  info.default_power_limit_w = default_limit_w_;
}

Listing AmdDevice::processes(std::optional<std::int64_t> used_mib) {
  const SteadyTime started = os::steady_now();
  Listing listing = list_processes(processes_, node_.gpu_id);
  meters_->processes.charge(started);
  listing.unexplained_mib = std::max<std::int64_t>(0, used_mib.value_or(0) - listed_mib(listing));
  return listing;
}

ProcessLoads AmdDevice::loads(bool /*was_busy*/) {
  return {unsupported("AMD's driver does not give utilization by process"), {}};
}

void AmdDevice::put(Metric metric, const Answer<double>& answer) {
  readings_.push_back({metric, answer.result, answer.value});
}

Answer<double> AmdDevice::from_metrics(std::optional<double> GpuMetrics::* field) {
  const Answer<GpuMetrics> metrics = card_->metrics();
  if (!metrics.result.is_ok()) return {metrics.result};
  const std::optional<double>& value = metrics.value.*field;
  return value ? Answer<double>{{}, *value} : Answer<double>{unsupported()};
}

Answer<double> AmdDevice::file_or_metrics(File file, std::optional<double> GpuMetrics::* field) {
  const Answer<double> answer = card_->number(file);
  return answer.result.outcome == Outcome::unsupported ? from_metrics(field) : answer;
}

void AmdDevice::read_utilization() {
  put(Metric::utilization_pct, file_or_metrics(File::busy, &GpuMetrics::busy_pct));
}

void AmdDevice::read_partition_utilization() {
  const Answer<GpuMetrics> metrics = card_->metrics();
  const std::span<const double> dies = metrics.value.die_busy_pct;
  const size_t count = std::clamp<size_t>(node_.dies, 1, 64);
  const size_t first = static_cast<size_t>(*node_.partition) * count;
  Answer<double> busy{metrics.result};
  if (busy.result.is_ok() && first + count > dies.size())
    busy.result = unsupported("this driver gives it only for the whole card");
  if (busy.result.is_ok()) {
    const auto own = dies.subspan(first, count);
    busy.value = std::accumulate(own.begin(), own.end(), 0.0) / static_cast<double>(count);
  }
  put(Metric::utilization_pct, busy);
}

void AmdDevice::read_memory_busy() {
  put(Metric::memory_busy_pct,
      node_.partition ? Answer<double>{unsupported("the partitions share the memory")}
                      : file_or_metrics(File::memory_busy, &GpuMetrics::memory_busy_pct));
}

Answer<double> AmdDevice::pooled_mib(File vram, File gtt) {
  const Answer<double> own = card_->number(vram);
  Answer<double> lent =
      own.result.is_ok() && traits_.uses_gtt ? card_->number(gtt) : Answer<double>{own.result};
  if (!lent.result.is_ok()) return lent;
  return {{}, own.value < 0 || lent.value < 0 ? -1 : std::ceil((own.value + lent.value) / 0x1p20)};
}

// A partition has no such files, so it goes by what KFD says of it and of its processes.
void AmdDevice::read_memory() {
  Answer<double> used;
  if (node_.partition) {
    const Listing listing = processes(std::nullopt);
    used = {listing.result, static_cast<double>(listed_mib(listing))};
    total_mib_ = node_.memory_bytes
                     ? Answer<double>{{}, static_cast<double>(to_mib(*node_.memory_bytes))}
                     : Answer<double>{unsupported()};
  } else {
    used = pooled_mib(File::vram_used, File::gtt_used);
    if (!total_mib_.result.is_ok() || used.value > total_mib_.value)
      total_mib_ = pooled_mib(File::vram_total, File::gtt_total);
  }
  // Out of the metric's range, so that it is counted as impossible.
  if (total_mib_.result.is_ok() && used.value > total_mib_.value) used.value = -1;
  const Result& both = used.result.is_ok() ? total_mib_.result : used.result;
  put(Metric::memory_used_mib, used);
  put(Metric::memory_free_mib, {both, used.value < 0 ? -1 : total_mib_.value - used.value});
  put(Metric::memory_total_mib,
      {used.result.outcome == Outcome::unsupported ? total_mib_.result : both, total_mib_.value});
}

void AmdDevice::read_power() {
  Answer<double> power{unsupported()};
  if (!lacks_instant_power_) {
    power = card_->number(File::power_input, 1e-6);
    lacks_instant_power_ = power.result.outcome == Outcome::unsupported;
  }
  if (lacks_instant_power_) power = card_->number(File::power_average, 1e-6);
  if (power.result.outcome == Outcome::unsupported) power = from_metrics(&GpuMetrics::power_w);
  put(Metric::power_w, power);
  if (!power.result.is_ok() || !to_stored(Metric::power_w, power.value)) return;
  power_reading_ = lacks_instant_power_ ? "usual" : "instant";
  energy_.take_power(power.value, steady_ms());
}

void AmdDevice::read_energy() {
  const Answer<double> counter =
      energy_.has_failed() ? Answer<double>{unsupported("its counter disagrees with its power")}
                           : from_metrics(&GpuMetrics::energy_j);
  if (!counter.result.is_ok()) {
    put(Metric::energy_j, counter);
  } else if (const auto total_j = energy_.take(counter.value, steady_ms())) {
    put(Metric::energy_j, {{}, *total_j});
  }
}

void AmdDevice::read_power_limit() {
  const Answer<double> limit = card_->number(File::power_cap, 1e-6);
  put(Metric::power_limit_w,
      limit.result.is_ok() && limit.value == 0 ? Answer<double>{unsupported()} : limit);
  if (default_limit_w_ || !card_->has(File::default_power_cap)) return;
  const Answer<double> usual = card_->number(File::default_power_cap, 1e-6);
  if (usual.result.is_ok() && to_stored(Metric::power_limit_w, usual.value))
    default_limit_w_ = usual.value;
}

void AmdDevice::read_temperature() {
  put(Metric::temperature_c, card_->number(File::temperature, 1e-3));
}

void AmdDevice::read_memory_temperature() {
  put(Metric::memory_temperature_c, card_->number(File::memory_temperature, 1e-3));
}

void AmdDevice::read_fan() {
  Answer<double> fan = card_->number(File::pwm, 100.0 / 255);
  if (fan.result.outcome == Outcome::unsupported && card_->has(File::fan_rpm)) {
    const Answer<double> most = card_->number(File::most_fan_rpm);
    fan = most.value > 0 ? card_->number(File::fan_rpm, 100 / most.value)
                         : Answer<double>{unsupported("the fan's highest speed is not known")};
  }
  put(Metric::fan_pct, fan);
}

Answer<double> AmdDevice::clock_mhz(File levels, File sensor) {
  if (!card_->has(levels)) return card_->number(sensor, 1e-6);
  const Answer<double> level = card_->level_mhz(levels);
  return !level.result.is_ok() && card_->has(sensor) ? card_->number(sensor, 1e-6) : level;
}

void AmdDevice::read_clock() {
  put(Metric::sm_clock_mhz, clock_mhz(File::clock_levels, File::clock));
}

void AmdDevice::read_memory_clock() {
  put(Metric::memory_clock_mhz, clock_mhz(File::memory_clock_levels, File::memory_clock));
}

void AmdDevice::read_throttling() {
  const auto [result, metrics] = card_->metrics();
  const auto put_both = [&](const Result& of_both, double power_pct, double heat_pct) {
    put(Metric::power_throttled_pct, {of_both, power_pct});
    put(Metric::thermal_throttled_pct, {of_both, heat_pct});
  };
  if (!metrics.throttle_counters) {
    put_both(result.is_ok() && !metrics.is_power_throttled ? unsupported() : result,
             metrics.is_power_throttled == true ? 100 : 0,
             metrics.is_heat_throttled == true ? 100 : 0);
    return;
  }
  const ThrottleCounters& now = *metrics.throttle_counters;
  const auto before = std::exchange(throttle_counters_, now);
  if (!before || now.all == before->all || now.heat.size() != before->heat.size()) return;
  const auto share_pct = [&](std::uint32_t later, std::uint32_t earlier) {
    return 100.0 * (later - earlier) / (now.all - before->all);
  };
  double heat_pct = 0;
  for (size_t i = 0; i < now.heat.size(); ++i)
    heat_pct = std::max(heat_pct, share_pct(now.heat[i], before->heat[i]));
  put_both({}, share_pct(now.power, before->power), heat_pct);
}

}  // namespace gputape::sources::amd

// The driver's buffers of recent power and utilization readings.
#include <algorithm>
#include <cmath>

#include "sim/nvml/sensors.hpp"

namespace gputape::sim {
namespace {

enum SampleKind : unsigned { kPowerSamples, kUtilizationSamples };

constexpr SensorTiming kPowerSampleTiming{0.02, 0.02, 0};
constexpr unsigned kPowerBufferLength = 120;
constexpr unsigned kUtilizationBufferLength = 72;

Status fill_samples(const DeviceCall& call, bool is_power, std::uint64_t last_seen_us,
                    unsigned& count, Sample* samples) {
  const SensorTiming& timing = is_power ? kPowerSampleTiming : call.spec().utilization;
  const unsigned length = is_power ? kPowerBufferLength : kUtilizationBufferLength;
  if (samples == nullptr) {
    count = length;
    return kSuccess;
  }
  if (count == 0) return kInvalidArgument;
  const auto newest = static_cast<long>(call.now_s() / timing.period_s);
  unsigned filled = 0;
  for (long update = std::max(1L, newest - length + 1); update <= newest && filled < count;
       ++update) {
    const double time_s = static_cast<double>(update) * timing.period_s;
    const std::uint64_t timestamp_us = call.machine().state.epoch_us(time_s);
    if (timestamp_us <= last_seen_us) continue;
    // Within the period, so that rounding cannot give the update before.
    const double within_s = time_s + timing.period_s / 2;
    const double value = is_power ? 1e3 * sensed_power_w(call, timing, within_s)
                                  : 100 * sensed(call.state().load, timing, within_s);
    samples[filled++] = {timestamp_us, static_cast<std::uint64_t>(std::llround(value))};
  }
  count = filled;
  return filled > 0 ? kSuccess : kNotFound;
}

}  // namespace

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetSamples(const Device* device, unsigned kind,
                                               std::uint64_t last_seen_us, ValueType* type,
                                               unsigned* count, Sample* samples) {
  return call_device(__func__, device, [=](DeviceCall& call) {
    if (type == nullptr || count == nullptr) return kInvalidArgument;
    if (kind > kUtilizationSamples || call.spec().trace || !call.spec().mig.empty())
      return kNotSupported;
    *type = kUnsigned32;
    return fill_samples(call, kind == kPowerSamples, last_seen_us, *count, samples);
  });
}

}  // namespace gputape::sim

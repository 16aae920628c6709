#include "recorder/storage/rolling_tape.hpp"

#include "os/system/clock.hpp"
#include "os/system/environment.hpp"

namespace gputape::recorder {

RollingTape::RollingTape(tape::TapeSink sink, const os::Clock& clock,
                         std::optional<Millis> segment_ms)
    : sink_(std::move(sink)),
      clock_(clock),
      segment_ms_(segment_ms),
      header_(tape::new_header(kRecordedOrigin, os::host_name(), clock_.unix_ms())),
      writer_(sink_, header_) {}

void RollingTape::add(SeriesKey key, Sample sample) {
  if (segment_ms_) latest_[key] = sample;
  has_read_energy_ |= key.metric == Metric::energy_j;
  sample.time_ms -= origin_ms_;
  writer_.add(key, sample);
}

void RollingTape::finish(Ending ending) {
  ending.time_ms = std::max<Millis>(0, ending.time_ms - origin_ms_);
  writer_.finish(ending);
}

void RollingTape::end_tick(Millis now_ms) {
  // The time from a segment's last reading to its end counts for neither it nor the next. So it
  // ends with the slow readings, if they come.
  constexpr Millis kLongestWaitMs = 11'000;
  const Millis wait_ms = std::exchange(has_read_energy_, false) ? 0 : kLongestWaitMs;
  if (segment_ms_ && now_ms - rolled_ms_ >= *segment_ms_ + wait_ms) roll(now_ms);
}

void RollingTape::carry_over(const Event& event) {
  if (event.kind == "gpu_lost" || event.kind == "driver_stall") {
    const size_t colon = event.message.find(": ");
    silences_[event.source] = event.message.substr(colon == std::string::npos ? 0 : colon + 2);
  }
  const auto device = devices_.find(event.source);
  if (event.kind == "recovered" && silences_.erase(event.source) > 0 && device != devices_.end())
    writer_.write(device->second);
}

// The event is in an earlier segment, which a view may not read, and which expires.
DeviceInfo RollingTape::with_silence(DeviceInfo device) const {
  const auto silence = silences_.find(device.source);
  for (const Metric metric : kAllMetrics) {
    if (silence != silences_.end() && info(metric).role == MetricRole::gpu)
      device.missing[metric] = silence->second;
  }
  return device;
}

void RollingTape::roll(Millis now_ms) {
  constexpr Millis kClockStepMs = 2000;
  finish({now_ms});
  std::erase_if(latest_, [&](const auto& entry) { return is_gap(entry.second, {now_ms}); });
  Millis origin_ms = now_ms;
  for (const auto& [key, sample] : latest_) origin_ms = std::min(origin_ms, sample.time_ms);

  // The steady clock stands still while the machine is suspended.
  const Millis by_steady_ms = header_.started_unix_ms + origin_ms - origin_ms_;
  const Millis by_wall_ms = clock_.unix_ms() - (now_ms - origin_ms);
  header_ = tape::new_header(header_.origin, header_.host,
                             by_wall_ms > by_steady_ms + kClockStepMs ? by_wall_ms : by_steady_ms);
  writer_ = tape::TapeWriter(sink_, header_);
  origin_ms_ = origin_ms;
  rolled_ms_ = now_ms;

  for (const auto& [vendor, driver] : drivers_) writer_.write(driver);
  for (const auto& [source, device] : devices_) writer_.write(with_silence(device));
  std::map<std::uint32_t, ProcessInfo> described = std::exchange(processes_, {});
  for (const auto& [source, list] : lists_) {
    write(list);
    for (const GpuProcess& listed : list.processes) {
      if (const auto process = described.extract(listed.pid)) write(process.mapped());
    }
  }
  for (const auto& [key, sample] : latest_) add(key, sample);
  has_read_energy_ = false;
  flush();
}

}  // namespace gputape::recorder

#pragma once

#include "os/system/clock.hpp"
#include "tape/writer.hpp"

namespace gputape::recorder {

// A tape that can be ended and go on as a new one, a segment. Each segment reads by itself, and
// together they cover all the time. Times count from the start of the first. Not thread-safe.
class RollingTape {
 public:
  RollingTape(tape::TapeSink sink, const os::Clock& clock, std::optional<Millis> segment_ms);

  template <class Item>
  void write(const Item& item) {
    if constexpr (requires { carry_over(item); }) {
      if (segment_ms_) carry_over(item);
    }
    if constexpr (requires { item.time_ms; }) {
      Item shifted = item;
      shifted.time_ms = std::max<Millis>(0, item.time_ms - origin_ms_);
      writer_.write(shifted);
    } else {
      writer_.write(item);
    }
  }

  void add(SeriesKey key, Sample sample);
  // Only a job has stacks, and its tape has no segments.
  void add(const StackSample& sample) { writer_.add(sample); }
  std::uint64_t stack_bytes() const { return writer_.stack_bytes(); }
  void end_process(std::uint32_t pid) { writer_.end_process(pid); }
  void flush() { writer_.flush(); }
  void finish(Ending ending);

  // To be called between two ticks. It may begin a new segment.
  void end_tick(Millis now_ms);

 private:
  void carry_over(const Driver& driver) { drivers_[driver.vendor] = driver; }
  void carry_over(const DeviceInfo& device) { devices_[device.source] = device; }
  void carry_over(const ProcessList& list) { lists_[list.source] = list; }
  void carry_over(const ProcessInfo& process) { processes_[process.pid] = process; }
  void carry_over(const Event& event);
  DeviceInfo with_silence(DeviceInfo device) const;
  void roll(Millis now_ms);

  tape::TapeSink sink_;
  const os::Clock& clock_;
  std::optional<Millis> segment_ms_;
  Header header_;
  tape::TapeWriter writer_;
  Millis origin_ms_ = 0;  // of the current segment
  Millis rolled_ms_ = 0;
  bool has_read_energy_ = false;  // in this tick

  // What the next segment begins with.
  std::map<std::string, Driver> drivers_;
  std::map<SourceId, DeviceInfo> devices_;
  std::map<SourceId, ProcessList> lists_;
  std::map<std::uint32_t, ProcessInfo> processes_;
  std::map<SourceId, std::string> silences_;  // why a GPU is lost or stuck
  std::map<SeriesKey, Sample> latest_;
};

}  // namespace gputape::recorder

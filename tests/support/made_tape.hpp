#pragma once

#include <functional>

#include "analysis/tapes/tape_set.hpp"
#include "os/process/subprocess.hpp"
#include "tape/writer.hpp"

namespace gputape {

// A tape in memory, with readings every 100 ms and small rollups.
class MadeTape {
 public:
  using Curve = std::function<std::optional<double>(Millis time_ms)>;

  explicit MadeTape(Millis length_ms, Millis starts_ms = 0, std::vector<std::string> lineage = {})
      : length_ms_(length_ms),
        writer(
            [this](std::string_view bytes, tape::RecordType /*type*/) {
              bytes_ += bytes;
              return true;
            },
            tape::new_header("nvml", "node1", 1'700'000'000'000 + starts_ms), {4, 3}) {
    Job job;
    job.command = {"python", "train.py"};
    job.exit_code = 0;
    job.lineage = std::move(lineage);
    writer.write(job);
  }

  DeviceInfo& gpu(const std::string& uuid) {
    const auto source = static_cast<SourceId>(devices_.size() + 1);
    DeviceInfo& device = devices_[source];
    device.source = source;
    device.index = static_cast<int>(source - 1);
    device.uuid = uuid;
    device.name = "NVIDIA H100 80GB HBM3";
    device.job_memory_method = JobMemoryMethod::process;
    device.used_by_job = true;
    return device;
  }

  void series(SourceId source, Metric metric, Curve curve) {
    curves_[{source, metric}] = std::move(curve);
  }
  void constant(SourceId source, Metric metric, double value) {
    series(source, metric, [value](Millis /*time_ms*/) { return value; });
  }

  tape::TapeReader reader(bool through_rollups = false) {
    if (!std::exchange(is_finished_, true)) finish();
    return {os::memory_file(bytes_), "made.tape",
            through_rollups ? 0 : tape::TapeReader::kReadWholeBytes};
  }

 private:
  void finish() {
    for (const auto& [source, device] : devices_) writer.write(device);
    for (Millis time_ms = 0; time_ms <= length_ms_; time_ms += 100) {
      for (const auto& [key, curve] : curves_) {
        const auto value = curve(time_ms);
        if (value) writer.add(key, {time_ms, to_stored(key.metric, *value).value(), 100});
      }
      if (time_ms % 1000 == 0) writer.flush();
    }
    writer.finish({length_ms_});
  }

  Millis length_ms_;
  std::string bytes_;
  std::map<SourceId, DeviceInfo> devices_;
  std::map<SeriesKey, Curve> curves_;
  bool is_finished_ = false;

 public:
  tape::TapeWriter writer;
};

template <class... Readers>
analysis::TapeSet tape_set(Readers... readers) {
  std::vector<tape::TapeReader> tapes;
  (tapes.push_back(std::move(readers)), ...);
  return analysis::TapeSet(std::move(tapes));
}

}  // namespace gputape

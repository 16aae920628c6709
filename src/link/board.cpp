#include "link/board.hpp"

#include "base/text.hpp"

namespace gputape {

void Board::put(const Device& device) {
  const size_t position = device.source - 1;
  if (position >= kMostGpus) return;
  Gpu& gpu = gpus_[position];
  gpu.method = device.job_memory_method;
  gpu.voids_job_utilization = !device.missing[Metric::job_utilization_pct].empty();
  // A GPU that is opened late has had no names until then.
  if (position > size_ || gpu.uuid.front() != '\0') return;
  gpu.index = device.index.value_or(-1);
  gpu.mig_index = device.mig_index.value_or(-1);
  gpu.cuda_index = device.cuda_index.value_or(-1);
  device.uuid.copy(gpu.uuid.data(), gpu.uuid.size() - 1);
  device.name.copy(gpu.name.data(), gpu.name.size() - 1);
  if (position == size_) ++size_;
}

void Board::put(SeriesKey key, const Sample& sample) {
  if (key.source == kHost || key.source > kMostGpus) return;
  if (static_cast<size_t>(key.metric) >= kCells) return;
  Cell& cell = gpus_[key.source - 1].cells[static_cast<size_t>(key.metric)];
  const Millis expires_ms = sample.time_ms + std::max<Millis>(5 * sample.interval_ms, 500);
  cell.value.store(sample.value, std::memory_order_relaxed);
  cell.expires_ns.store(origin_ns_ + expires_ms * 1'000'000, std::memory_order_release);
}

std::optional<SteadyTime> Board::origin() const {
  if (origin_ns_ == 0) return std::nullopt;
  return SteadyTime(std::chrono::nanoseconds(origin_ns_));
}

Device Board::device(size_t position) const {
  const Gpu& gpu = gpus_[position];
  const auto known = [](int number) { return number < 0 ? std::nullopt : std::optional(number); };
  const auto text = [](const auto& bytes) {
    return valid_utf8(split({bytes.data(), bytes.size()}, '\0').front());
  };
  Device device;
  device.index = known(gpu.index);
  device.mig_index = known(gpu.mig_index);
  device.cuda_index = known(gpu.cuda_index);
  device.uuid = text(gpu.uuid);
  device.name = text(gpu.name);
  device.job_memory_method = gpu.method;
  return device;
}

std::optional<double> Board::value(size_t position, Metric metric, SteadyTime now) const {
  if (position >= size()) return std::nullopt;
  const Gpu& gpu = gpus_[position];
  std::optional<Metric> stored_as = metric;
  if (metric == Metric::job_memory_mib) stored_as = job_memory_series(gpu.method);
  const bool is_void = metric == Metric::job_utilization_pct &&
                       (gpu.voids_job_utilization || gpu.method != JobMemoryMethod::process);
  if (!stored_as || is_void) return std::nullopt;
  if (static_cast<size_t>(*stored_as) >= kCells) return std::nullopt;
  const Cell& cell = gpu.cells[static_cast<size_t>(*stored_as)];
  if (nanos_of(now) >= cell.expires_ns.load(std::memory_order_acquire)) return std::nullopt;
  return from_stored(metric, static_cast<double>(cell.value.load(std::memory_order_relaxed)));
}

}  // namespace gputape

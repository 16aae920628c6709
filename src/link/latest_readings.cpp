#include "link/latest_readings.hpp"

#include <atomic>
#include <cmath>

#include "base/text.hpp"

namespace gputape::link {
namespace {

constexpr std::uint64_t kMagic = 0x3153'474E'4944'5247;
constexpr size_t kMostGpus = 128;

using Text = std::array<char, 128>;

// In bytes, but for the two counts. Heading and Identity may thus grow at their ends.
struct Shape {
  std::uint64_t magic;
  std::uint64_t metrics;
  std::uint64_t most_gpus;
  std::uint64_t first_metric;
  std::uint64_t first_gpu;
  std::uint64_t each_gpu;
  std::uint64_t first_cell;  // within a GPU

  size_t bytes() const { return first_gpu + most_gpus * each_gpu; }
};

struct Heading {
  Shape shape;
  std::atomic<std::int64_t> origin_ns;
  std::atomic<std::uint64_t> gpus;
  std::atomic<bool> simulated;
  std::uint64_t first_sum;  // within a GPU
};

struct MetricEntry {
  Text name;
  double per_unit;  // a stored value over this is the value
};

// Written before the GPU is counted, and until it has a UUID. -1 is unknown.
struct Identity {
  std::int64_t index;
  std::int64_t mig_index;
  std::int64_t cuda_index;
  Text uuid;
  Text name;
  Text vendor;
  std::int64_t power_includes_cpu;
};

struct Cell {
  std::atomic<Stored> value;
  std::atomic<std::int64_t> expires_ns;
  std::atomic<std::uint64_t> shown_column;  // whose reading stands for this metric, from 1; or 0
};

// A reader tries again if `writes` is odd, or changes while it reads.
struct Sum {
  std::atomic<std::uint64_t> writes;
  std::atomic<double> stored_s;  // of a counter: its increase
  std::atomic<Millis> covered_ms;
};

template <class Part>
Part& part_at(const os::SharedMemory& memory, size_t offset) {
  return *reinterpret_cast<Part*>(memory.as<char>() + offset);
}

Heading& heading_of(const os::SharedMemory& memory) { return part_at<Heading>(memory, 0); }

MetricEntry& metric_at(const os::SharedMemory& memory, size_t column) {
  return part_at<MetricEntry>(memory,
                              heading_of(memory).shape.first_metric + column * sizeof(MetricEntry));
}

Identity& identity_at(const os::SharedMemory& memory, size_t gpu) {
  const Shape& shape = heading_of(memory).shape;
  return part_at<Identity>(memory, shape.first_gpu + gpu * shape.each_gpu);
}

Cell& cell_at(const os::SharedMemory& memory, size_t gpu, size_t column) {
  const Shape& shape = heading_of(memory).shape;
  return part_at<Cell>(
      memory, shape.first_gpu + gpu * shape.each_gpu + shape.first_cell + column * sizeof(Cell));
}

Sum& sum_at(const os::SharedMemory& memory, size_t gpu, size_t column) {
  const Heading& heading = heading_of(memory);
  return part_at<Sum>(memory, heading.shape.first_gpu + gpu * heading.shape.each_gpu +
                                  heading.first_sum + column * sizeof(Sum));
}

void put_text(std::string_view text, Text& into) { text.copy(into.data(), into.size() - 1); }

std::string text_of(const Text& bytes) {
  return valid_utf8(split({bytes.data(), bytes.size()}, '\0').front());
}

}  // namespace

ReadingsWriter::ReadingsWriter(std::span<const MetricInfo> metrics) {
  const Shape shape{kMagic,
                    metrics.size(),
                    kMostGpus,
                    sizeof(Heading),
                    sizeof(Heading) + metrics.size() * sizeof(MetricEntry),
                    sizeof(Identity) + metrics.size() * (sizeof(Cell) + sizeof(Sum)),
                    sizeof(Identity)};
  memory_ = os::SharedMemory::create(shape.bytes());
  if (!memory_) return;
  heading_of(memory_).shape = shape;
  heading_of(memory_).first_sum = sizeof(Identity) + metrics.size() * sizeof(Cell);
  for (size_t column = 0; column < metrics.size(); ++column) {
    MetricEntry& entry = metric_at(memory_, column);
    put_text(metrics[column].name, entry.name);
    entry.per_unit = std::pow(10.0, metrics[column].decimals);
  }
}

void ReadingsWriter::begin(SteadyTime origin) {
  if (memory_) heading_of(memory_).origin_ns = nanos_of(origin);
}

void ReadingsWriter::put(const Driver& driver) {
  if (memory_ && driver.simulated) heading_of(memory_).simulated = true;
}

void ReadingsWriter::put(const DeviceInfo& device) {
  const size_t gpu = device.source - 1;
  if (!memory_ || gpu >= kMostGpus) return;
  Heading& heading = heading_of(memory_);
  for (size_t column = 0; column < heading.shape.metrics; ++column) {
    const auto series = series_shown_as(static_cast<Metric>(column), device);
    cell_at(memory_, gpu, column).shown_column =
        series ? static_cast<std::uint64_t>(*series) + 1 : 0;
  }
  // A GPU that is opened late has had no names until then.
  if (Identity& identity = identity_at(memory_, gpu); identity.uuid.front() == '\0') {
    identity.index = device.index.value_or(-1);
    identity.mig_index = device.mig_index.value_or(-1);
    identity.cuda_index = device.cuda_index.value_or(-1);
    put_text(device.uuid, identity.uuid);
    put_text(device.name, identity.name);
    put_text(device.vendor, identity.vendor);
    identity.power_includes_cpu = device.power_includes_cpu ? 1 : 0;
  }
  heading.gpus = std::max<std::uint64_t>(heading.gpus, gpu + 1);
}

void ReadingsWriter::put(SeriesKey key, const Sample& sample) {
  if (!memory_ || key.source == kHost || key.source > kMostGpus) return;
  Cell& cell = cell_at(memory_, key.source - 1, static_cast<size_t>(key.metric));
  const Millis expires_ms = sample.time_ms + std::max<Millis>(5 * sample.interval_ms, 500);
  cell.value.store(sample.value, std::memory_order_relaxed);
  cell.expires_ns.store(heading_of(memory_).origin_ns + expires_ms * 1'000'000,
                        std::memory_order_release);
  if (last_.size() < key.source) last_.resize(key.source);
  const auto last = std::exchange(last_[key.source - 1][key.metric], sample);
  const MetricKind kind = info(key.metric).kind;
  if (!last || (kind != MetricKind::counter && is_gap(*last, sample))) return;
  const Millis between_ms = sample.time_ms - last->time_ms;
  Sum& sum = sum_at(memory_, key.source - 1, static_cast<size_t>(key.metric));
  const double more =
      kind == MetricKind::counter
          ? static_cast<double>(sample.value - last->value)
          : static_cast<double>(holder_of(kind, *last, sample).value) * to_seconds(between_ms);
  // There is one writer, so plain stores in order will do, and each costs far less than a swap.
  const std::uint64_t writes = sum.writes;
  sum.writes.store(writes + 1, std::memory_order_relaxed);
  sum.stored_s.store(sum.stored_s + more, std::memory_order_release);
  sum.covered_ms.store(sum.covered_ms + between_ms, std::memory_order_release);
  sum.writes.store(writes + 2, std::memory_order_release);
}

void ReadingsWriter::put(const Event& event) {
  const bool is_silenced = event.kind == "gpu_lost" || event.kind == "driver_stall";
  if (!is_silenced || !memory_ || event.source == kHost || event.source > kMostGpus) return;
  for (size_t column = 0; column < heading_of(memory_).shape.metrics; ++column)
    cell_at(memory_, event.source - 1, column).expires_ns = 0;
}

std::optional<LatestReadings> LatestReadings::map(const os::Fd& file) {
  LatestReadings readings;
  const os::SharedMemory& memory = readings.memory_ = os::SharedMemory::map(file, false);
  if (memory.size() < sizeof(Heading)) return std::nullopt;
  const Shape& shape = heading_of(memory).shape;
  if (shape.magic != kMagic || shape.bytes() != memory.size()) return std::nullopt;
  for (size_t column = 0; column < shape.metrics; ++column)
    readings.columns_[text_of(metric_at(memory, column).name)] = column;
  return readings;
}

std::optional<SteadyTime> LatestReadings::origin() const {
  const std::int64_t origin_ns = heading_of(memory_).origin_ns;
  if (origin_ns == 0) return std::nullopt;
  return SteadyTime(std::chrono::nanoseconds(origin_ns));
}

bool LatestReadings::simulated() const { return heading_of(memory_).simulated; }

size_t LatestReadings::size() const { return heading_of(memory_).gpus; }

DeviceInfo LatestReadings::device(size_t gpu) const {
  const Identity& identity = identity_at(memory_, gpu);
  const auto known = [](std::int64_t number) {
    return number < 0 ? std::nullopt : std::optional(static_cast<int>(number));
  };
  DeviceInfo device;
  device.index = known(identity.index);
  device.mig_index = known(identity.mig_index);
  device.cuda_index = known(identity.cuda_index);
  device.uuid = text_of(identity.uuid);
  device.name = text_of(identity.name);
  // An earlier release has a shorter identity, and one vendor.
  const bool is_earlier = heading_of(memory_).shape.first_cell < sizeof(Identity);
  device.vendor = is_earlier ? kNvidia : text_of(identity.vendor);
  device.power_includes_cpu = !is_earlier && identity.power_includes_cpu != 0;
  return device;
}

std::optional<double> LatestReadings::value(size_t gpu, std::string_view metric,
                                            SteadyTime now) const {
  const auto column = columns_.find(metric);
  if (gpu >= size() || column == columns_.end()) return std::nullopt;
  const std::uint64_t shown = cell_at(memory_, gpu, column->second).shown_column;
  if (shown == 0) return std::nullopt;
  const Cell& cell = cell_at(memory_, gpu, shown - 1);
  if (nanos_of(now) >= cell.expires_ns.load(std::memory_order_acquire)) return std::nullopt;
  return static_cast<double>(cell.value.load(std::memory_order_relaxed)) /
         metric_at(memory_, shown - 1).per_unit;
}

std::optional<LatestReadings::Integral> LatestReadings::integral(size_t gpu,
                                                                 std::string_view metric) const {
  const auto column = columns_.find(metric);
  // An earlier release has a shorter heading, and no sums.
  if (gpu >= size() || column == columns_.end() ||
      heading_of(memory_).shape.first_metric < sizeof(Heading))
    return std::nullopt;
  const std::uint64_t shown = cell_at(memory_, gpu, column->second).shown_column;
  if (shown == 0) return std::nullopt;
  const Sum& sum = sum_at(memory_, gpu, shown - 1);
  for (int tries = 0; tries < 100; ++tries) {
    const std::uint64_t writes = sum.writes;
    const Integral seen{sum.stored_s / metric_at(memory_, shown - 1).per_unit, sum.covered_ms,
                        shown};
    if (writes % 2 == 0 && sum.writes == writes) return seen;
  }
  return std::nullopt;
}

}  // namespace gputape::link

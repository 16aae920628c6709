#include "importers/gpu_roster.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "importers/limits.hpp"

namespace gputape {
namespace {

enum class Likeness : std::uint8_t { different, unknown, same };

Likeness compare(const GpuLabels& left, const GpuLabels& right) {
  using enum Label;
  Likeness likeness = Likeness::unknown;
  for (const Label label : {host, index, uuid, bus_id, serial}) {
    if (left[label].empty() || right[label].empty()) continue;
    if (left[label] != right[label]) return Likeness::different;
    if (label != host) likeness = Likeness::same;
  }
  return likeness;
}

bool is_of_gpu(const Row& row) {
  return std::any_of(row.readings.begin(), row.readings.end(), [](const Reading& reading) {
    return info(reading.metric).role != MetricRole::host;
  });
}

// The rows from the first up to the next header.
std::span<const Row> under_one_header(std::span<const Row> rows) {
  size_t count = 1;
  while (count < rows.size() && !rows[count].after_header) ++count;
  return rows.first(count);
}

}  // namespace

std::optional<size_t> GpuRoster::identify(std::span<const Row> rows) {
  const Row& row = rows.front();
  if (row.labels->identify()) {
    naming_ = true;
    return by_labels(*row.labels);
  }
  if (!is_of_gpu(row)) return std::nullopt;
  if (row.after_header) {
    const auto section = under_one_header(rows);
    naming_ = std::any_of(section.begin(), section.end(),
                          [](const Row& other) { return other.labels->identify(); });
  }
  if (!naming_) return by_position(rows);
  nameless_.add(row.line);
  return std::nullopt;
}

size_t GpuRoster::by_labels(const GpuLabels& labels) {
  if (const auto found = known_.find(&labels); found != known_.end()) return found->second;
  const auto first_that_is = [&](Likeness wanted) {
    const auto matches = [&](const GpuLabels& gpu) { return compare(gpu, labels) == wanted; };
    return static_cast<size_t>(std::find_if(gpus_.begin(), gpus_.end(), matches) - gpus_.begin());
  };
  size_t gpu = first_that_is(Likeness::same);
  // After a change of header, GPUs that are named in a new way come in the same order as before.
  if (gpu == gpus_.size()) gpu = first_that_is(Likeness::unknown);
  learn(gpu, labels);
  known_.emplace(&labels, gpu);
  return gpu;
}

size_t GpuRoster::by_position(std::span<const Row> rows) {
  const Row& row = rows.front();
  if (!shape_) {
    std::vector<const Row*> alike;
    for (const Row& other : rows) {
      const bool same_clock = other.unix_ms.has_value() == row.unix_ms.has_value();
      if (same_clock && !other.labels->identify() && is_of_gpu(other)) alike.push_back(&other);
    }
    shape_ = find_tick_shape(alike, stated_gpus_);
  }
  const bool timed = shape_->pause_ms && previous_ms_ && row.unix_ms;
  const bool paused = timed && std::abs(*row.unix_ms - *previous_ms_) > *shape_->pause_ms;
  previous_ms_ = row.unix_ms;
  if (position_ == 0) {
    // A stall is rare, and the next tick may follow it at once. Many mean that ticks have shrunk.
    constexpr size_t kMostStalledTicks = 3;
    stalled_ticks_ = stalled_ ? stalled_ticks_ + 1 : 0;
    if ((timed && !paused && !stalled_) || stalled_ticks_ > kMostStalledTicks) {
      odd_ticks_.add(row.line);
    }
    stalled_ = false;
  } else if (row.after_header && (paused || !timed)) {
    position_ = 0;
  } else if (paused && opens_whole_tick(rows)) {
    odd_ticks_.add(row.line);
    position_ = 0;
  } else if (paused) {
    stalled_ = true;
  }
  const size_t gpu = position_;
  position_ = (position_ + 1) % shape_->gpus;
  learn(gpu, *row.labels);
  return gpu;
}

// What tells a tick that ended early from one that stalled.
bool GpuRoster::opens_whole_tick(std::span<const Row> rows) const {
  size_t count = 1;
  while (count < rows.size() && rows[count].unix_ms &&
         std::abs(*rows[count].unix_ms - *rows[count - 1].unix_ms) <= *shape_->pause_ms) {
    ++count;
  }
  return count == shape_->gpus;
}

void GpuRoster::learn(size_t gpu, const GpuLabels& labels) {
  if (gpu == kMostLogGpus) {
    throw LogError(fmt::format("names more than the limit of {} GPUs; split it", kMostLogGpus));
  }
  if (gpu == gpus_.size()) gpus_.emplace_back();
  for (size_t label = 0; label < kLabelCount; ++label) {
    std::string& known = gpus_[gpu].texts[label];
    if (known.empty() && !labels.texts[label].empty()) known = labels.texts[label];
  }
}

Device GpuRoster::describe(size_t gpu) const {
  const GpuLabels& labels = gpus_[gpu];
  Device device;
  device.uuid = labels[Label::uuid];
  device.name = labels[Label::name];
  device.pci_bus_id = labels[Label::bus_id];
  const std::string_view index = labels[Label::index];
  const size_t colon = index.find(':');
  device.index = parse_number<int>(index.substr(0, colon));
  if (!labels.identify() && shape_ && shape_->gpus > 1) device.index = static_cast<int>(gpu);
  if (colon == std::string_view::npos) return device;
  device.mig_index = parse_number<int>(index.substr(colon + 1));
  for (const GpuLabels& other : gpus_) {
    if (other[Label::index] == index.substr(0, colon) &&
        other[Label::host] == labels[Label::host]) {
      device.parent_uuid = other[Label::uuid];
    }
  }
  return device;
}

void GpuRoster::add_notes(Notes& notes) const {
  if (shape_ && !shape_->assumption.empty()) notes.push_back(shape_->assumption);
  if (odd_ticks_) {
    notes.push_back(fmt::format(
        "{} did not have {} ({}), so readings may be on the wrong GPU; add index to --query-gpu.",
        counted(odd_ticks_.count, "tick"), counted(shape_->gpus, "row"), odd_ticks_.place()));
  }
  if (nameless_) {
    notes.push_back(fmt::format("Skipped {} of an unknown GPU ({}).",
                                counted(nameless_.count, "row"), nameless_.place()));
  }
  if (stated_gpus_ && !shape_ && *stated_gpus_ != gpus_.size()) {
    notes.push_back(
        fmt::format("--gpu-count is ignored: the rows name {}.", counted(gpus_.size(), "GPU")));
  }
}

}  // namespace gputape

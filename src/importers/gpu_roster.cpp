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
  for (const Label label : {host, index, uuid, bus_id}) {
    if (left[label].empty() || right[label].empty()) continue;
    if (left[label] != right[label]) return Likeness::different;
    if (label != host) likeness = Likeness::same;
  }
  return likeness;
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
    return by_labels(row);
  }
  if (!row.is_of_gpu()) return std::nullopt;
  if (row.after_header) {
    const auto section = under_one_header(rows);
    naming_ = std::any_of(section.begin(), section.end(),
                          [](const Row& other) { return other.labels->identify(); });
  }
  if (!naming_) return by_position(rows);
  nameless_.add(row.line);
  return std::nullopt;
}

size_t GpuRoster::by_labels(const Row& row) {
  const GpuLabels& labels = *row.labels;
  if (const auto found = known_.find(&labels); found != known_.end()) return found->second;
  const auto first_that_is = [&](Likeness wanted) {
    const auto matches = [&](const GpuLabels& gpu) { return compare(gpu, labels) == wanted; };
    return static_cast<size_t>(std::find_if(gpus_.begin(), gpus_.end(), matches) - gpus_.begin());
  };
  size_t gpu = first_that_is(Likeness::same);
  // After a change of header, GPUs that are named in a new way come in the same order as before.
  if (gpu == gpus_.size()) {
    gpu = first_that_is(Likeness::unknown);
    if (gpu < gpus_.size()) renamed_.add(row.line);
  }
  learn(gpu, labels);
  known_.emplace(&labels, gpu);
  return gpu;
}

std::optional<size_t> GpuRoster::by_position(std::span<const Row> rows) {
  const Row& row = rows.front();
  if (!ticks_) {
    const bool timed = std::any_of(rows.begin(), rows.end(), [](const Row& other) {
      return other.unix_ms.has_value() && !other.labels->identify() && other.is_of_gpu();
    });
    std::vector<const Row*> alike;
    for (const Row& other : rows) {
      if (other.unix_ms.has_value() == timed && !other.labels->identify() && other.is_of_gpu()) {
        alike.push_back(&other);
      }
    }
    ticks_.emplace(find_tick_shape(alike, stated_gpus_));
  }
  if (!gpus_.empty() && compare(gpus_.front(), *row.labels) == Likeness::different) {
    throw LogError(fmt::format(
        "has rows of several hosts that do not name their GPU (line {}); split it by host",
        row.line));
  }
  const std::optional<size_t> gpu = ticks_->place(rows);
  if (gpu) learn(*gpu, *row.labels);
  return gpu;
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
  if (!labels.identify() && ticks_ && ticks_->gpus() > 1) device.index = static_cast<int>(gpu);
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
  if (ticks_) ticks_->add_notes(notes);
  if (renamed_) {
    notes.push_back(
        fmt::format("From line {} the rows name their GPUs in another way; their order is taken to "
                    "be the same.",
                    renamed_.first_line));
  }
  if (nameless_) {
    notes.push_back(fmt::format("Skipped {} of an unknown GPU ({}).",
                                counted(nameless_.count, "row"), nameless_.place()));
  }
  if (stated_gpus_ && !ticks_ && *stated_gpus_ != gpus_.size()) {
    notes.push_back(
        fmt::format("--gpu-count is ignored: the rows name {}.", counted(gpus_.size(), "GPU")));
  }
}

}  // namespace gputape

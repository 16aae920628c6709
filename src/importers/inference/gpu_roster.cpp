#include "importers/inference/gpu_roster.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "importers/formats/monitor_formats.hpp"
#include "importers/input/limits.hpp"

namespace gputape::importers {
namespace {

enum class Likeness : std::uint8_t { different, unknown, same };

Likeness compare(const GpuLabels& left, const GpuLabels& right) {
  using enum Label;
  Likeness likeness = Likeness::unknown;
  for (const Label label : {host, index, uuid, bus_id, mig_index, name}) {
    if (left[label].empty() || right[label].empty()) continue;
    if (left[label] != right[label]) return Likeness::different;
    if (label == index || label == uuid || label == bus_id) likeness = Likeness::same;
  }
  return likeness;
}

// The rows from the first up to the next header.
std::span<const LogRow> under_one_header(std::span<const LogRow> rows) {
  size_t count = 1;
  while (count < rows.size() && !rows[count].after_header) ++count;
  return rows.first(count);
}

}  // namespace

void GpuRoster::identify(std::span<LogRow> rows) {
  LogRow& row = rows.front();
  if (row.labels->identify()) {
    naming_ = true;
    const size_t number = row.labels->number;
    if (number >= known_.size() || !known_[number]) learn_labels(row);
    row.gpu = known_[number];
    return;
  }
  row.gpu.reset();
  if (!row.is_of_gpu()) return;
  if (row.after_header) {
    const auto section = under_one_header(rows);
    naming_ = std::any_of(section.begin(), section.end(),
                          [](const LogRow& other) { return other.labels->identify(); });
  }
  if (naming_) {
    if (!row.is_stand_in) nameless_.add(row.line);
  } else {
    row.gpu = by_position(rows);
  }
}

void GpuRoster::look_for_namesakes(std::span<const LogRow> rows) {
  std::map<size_t, std::vector<const LogRow*>> by_labels;
  for (const LogRow& row : rows) {
    const GpuLabels& labels = *row.labels;
    if (labels.identify() && labels[Label::uuid].empty()) by_labels[labels.number].push_back(&row);
  }
  for (const auto& [number, alike] : by_labels) {
    if (!seem_of_several_gpus(alike)) continue;
    namesake_line_ = alike.front()->line;
    return;
  }
}

size_t GpuRoster::rows_to_await(std::span<const LogRow> rows) const {
  constexpr size_t kTicksToPlan = 3;
  constexpr size_t kRowsToJudgeByTime = 24;
  constexpr size_t kRowsToJudgeByValues = 96;
  constexpr Millis kTimeToJudgeMs = 3000;
  if (rows.empty() || rows.back().labels->identify() || !rows.back().is_of_gpu()) return 0;
  if (naming_ && under_one_header(rows).size() == rows.size() && !rows.front().after_header)
    return 0;
  const std::optional<size_t> gpus = ticks_ ? ticks_->gpus() : stated_gpus_;
  if (gpus) return gpus == 1U ? 0 : kTicksToPlan * *gpus;

  const std::optional<Timestamp>& first = rows.front().stamp;
  const std::optional<Timestamp>& last = rows.back().stamp;
  const bool has_lasted =
      first && last && std::abs(last->of_day_ms - first->of_day_ms) >= kTimeToJudgeMs;
  const bool is_enough =
      first ? has_lasted && rows.size() >= kRowsToJudgeByTime : rows.size() >= kRowsToJudgeByValues;
  // The first row settles how many there are, and so how many to await from then on.
  return is_enough ? rows.size() - 1 : rows.size();
}

void GpuRoster::learn_labels(const LogRow& row) {
  const GpuLabels& labels = *row.labels;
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
  known_.resize(std::max(known_.size(), labels.number + 1));
  known_[labels.number] = gpu;
}

std::optional<size_t> GpuRoster::by_position(std::span<const LogRow> rows) {
  const LogRow& row = rows.front();
  if (!ticks_) {
    const bool timed = std::any_of(rows.begin(), rows.end(), [](const LogRow& other) {
      return other.unix_ms.has_value() && !other.labels->identify() && other.is_of_gpu();
    });
    std::vector<const LogRow*> alike;
    for (const LogRow& other : rows) {
      if (other.unix_ms.has_value() == timed && !other.labels->identify() && other.is_of_gpu()) {
        alike.push_back(&other);
      }
    }
    TickShape shape = find_tick_shape(alike, stated_gpus_);
    if (is_hurried_ && !stated_gpus_ && shape.assumption.empty()) {
      shape.assumption = fmt::format(
          "The rows do not name their GPU: judging by the first {} rows, they are taken as one "
          "GPU's. --gpu-count overrides this.",
          alike.size());
    }
    ticks_.emplace(std::move(shape));
  }
  const std::string& host = (*row.labels)[Label::host];
  const std::string& known = gpus_.empty() ? host : gpus_.front()[Label::host];
  if (!host.empty() && !known.empty() && host != known) {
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

DeviceInfo GpuRoster::describe(size_t gpu) const {
  const GpuLabels& labels = gpus_[gpu];
  DeviceInfo device;
  device.uuid = labels[Label::uuid];
  device.name = labels[Label::name];
  device.pci_bus_id = labels[Label::bus_id];
  const std::string_view index = labels[Label::index];
  if (is_dcgmi_instance(index)) device.name = index;
  const size_t colon = index.find(':');
  device.index = parse_number<int>(index.substr(0, colon));
  if (!labels.identify() && ticks_ && ticks_->gpus() > 1) device.index = static_cast<int>(gpu);
  device.host = labels[Label::host];
  device.mig_index = parse_number<int>(colon == std::string_view::npos ? labels[Label::mig_index]
                                                                       : index.substr(colon + 1));
  if (!device.mig_index) return device;
  for (const GpuLabels& other : gpus_) {
    if (other[Label::index] == index.substr(0, colon) && other[Label::mig_index].empty() &&
        other[Label::host] == labels[Label::host]) {
      device.parent_uuid = other[Label::uuid];
    }
  }
  return device;
}

void GpuRoster::add_notes(Notes& notes) const {
  if (ticks_) ticks_->add_notes(notes);
  if (namesake_line_) {
    notes.push_back(
        fmt::format("The rows that name the GPU of line {} seem to come from several GPUs, as if "
                    "hosts shared the log, but are taken as one GPU's; keep one log for each host, "
                    "or add uuid to --query-gpu.",
                    *namesake_line_));
  }
  if (renamed_) {
    notes.push_back(
        fmt::format("From line {} the rows name their GPUs in another way; their order is taken to "
                    "be the same.",
                    renamed_.first_line));
  }
  const auto is_instance = [](const GpuLabels& gpu) {
    return is_dcgmi_instance(gpu[Label::index]);
  };
  if (std::any_of(gpus_.begin(), gpus_.end(), is_instance)) {
    notes.emplace_back(
        "dcgmi does not say which GPU a MIG instance belongs to, so each is shown by itself. Power "
        "is left out, because it is the whole GPU's.");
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

}  // namespace gputape::importers

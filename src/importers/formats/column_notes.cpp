#include "importers/formats/column_notes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace gputape::importers {
namespace {

constexpr int kMostUsualGpus = 16;  // of one machine

}  // namespace

void ColumnNotes::Names::add(const std::string& name) {
  constexpr size_t kMostNames = 500;  // nvidia-smi has about 250 fields
  if (seen_.contains(name)) return;
  has_more_ = seen_.size() == kMostNames;
  if (has_more_) return;
  seen_.insert(name);
  quoted_.push_back(excerpt(name, 80));
}

std::string ColumnNotes::Names::count() const {
  return (has_more_ ? "over " : "") + counted(quoted_.size(), "column");
}

std::string ColumnNotes::Names::list() const {
  return join(quoted_, ", ") + (has_more_ ? " and more" : "");
}

void ColumnNotes::add_header(const Layout& layout) {
  // The lines under another query's header are counted as skipped.
  if (layout.metrics.empty()) return;
  const std::vector<bool> is_read = layout.read_places();
  for (size_t place = 0; place < layout.names.size(); ++place) {
    const std::string& name = layout.names[place];
    if (is_read[place] || name.empty()) continue;
    const bool is_ambiguous =
        std::count(layout.ambiguous.begin(), layout.ambiguous.end(), place) > 0;
    (layout.is_stated ? unread_stated_ : is_ambiguous ? ambiguous_ : unknown_).add(name);
  }
  for (const MetricColumn& column : layout.metrics) {
    if (column.guess == UnitGuess::mib) in_mib_.add(layout.names[column.place]);
    if (column.guess == UnitGuess::ratio) in_ratios_.add(layout.names[column.place]);
  }
}

void ColumnNotes::add_percentage(const Layout& layout, const MetricColumn& column, double number) {
  Percentages& seen = percentages_[column.metric];
  seen.has_passed_one |= number > 1;
  if (number > 0 && number < 1) seen.name_with_fraction = layout.names[column.place];
}

// "gpu" may be a utilization and "idx" may count the rows, which would make up GPUs in silence.
void ColumnNotes::add_index(const Layout& layout, std::string_view cell) {
  if (parse_number<double>(cell).value_or(0) < kMostUsualGpus) return;
  with_high_index_.add(layout.names[layout.place_of(Label::index).value()]);
}

void ColumnNotes::add_notes(Notes& notes) const {
  if (!unknown_.empty()) {
    notes.push_back(fmt::format("Left out {}: {}.", unknown_.count(), unknown_.list()));
  }
  if (!ambiguous_.empty()) {
    notes.push_back(
        fmt::format("Left out {} of unclear meaning: {}. Name the log's columns with --columns, "
                    "using names such as gpu_mem_used_mib.",
                    ambiguous_.count(), ambiguous_.list()));
  }
  if (!unread_stated_.empty()) {
    notes.push_back(
        fmt::format("gputape does not read these names in --columns: {}.", unread_stated_.list()));
  }
  if (!in_mib_.empty()) {
    notes.push_back(fmt::format(
        "Numbers with no unit in {} are taken as MiB; --columns can give another, as in "
        "mem_used_gib.",
        in_mib_.list()));
  }
  if (!in_ratios_.empty()) {
    notes.push_back(
        fmt::format("Numbers with no unit in {} are taken as ratios from 0 to 1; --columns can say "
                    "otherwise, as in sm_active_pct.",
                    in_ratios_.list()));
  }
  if (!with_high_index_.empty()) {
    notes.push_back(fmt::format(
        "{} is taken as the GPU's index, though it goes over {}; if it is something else, name the "
        "log's columns with --columns.",
        with_high_index_.list(), kMostUsualGpus - 1));
  }
  for (const Metric metric : kAllMetrics) {
    const Percentages& seen = percentages_[metric];
    if (seen.name_with_fraction.empty() || seen.has_passed_one) continue;
    notes.push_back(fmt::format(
        "{} is taken as percent, though it is never over 1; if it is a ratio, say so with "
        "--columns, as in gpu_util_ratio.",
        excerpt(seen.name_with_fraction)));
  }
}

}  // namespace gputape::importers

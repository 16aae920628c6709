#include "importers/stated_columns.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "importers/cells.hpp"
#include "importers/limits.hpp"
#include "importers/monitor_formats.hpp"

namespace gputape {
namespace {

bool reads_place(const Layout& layout, size_t place) {
  const auto is_here = [&](const MetricColumn& column) { return column.place == place; };
  return std::any_of(layout.metrics.begin(), layout.metrics.end(), is_here) ||
         std::count(layout.labels.begin(), layout.labels.end(), place) > 0 ||
         layout.timestamp == place || layout.date == place || layout.elapsed == place ||
         layout.driver_version == place || layout.simulated == place;
}

}  // namespace

StatedColumns::StatedColumns(std::string_view list) {
  std::vector<std::string_view> names;
  split_cells(list, ',', names);
  if (names.size() > kMostLogColumns) {
    throw UsageError(fmt::format("--columns may name at most {} columns", kMostLogColumns));
  }
  layout_ = layout_of(names, Dialect::csv);
  if (layout_.metrics.empty())
    layout_ = parse_monitor_header(fmt::format("#{}", list)).value_or(layout_);
  if (layout_.metrics.empty()) {
    throw UsageError(fmt::format(
        "--columns names no reading that gputape knows in {}; give the fields of --query-gpu in "
        "their order, as in --columns timestamp,utilization.gpu,memory.used",
        excerpt(list, 100)));
  }
  for (size_t place = 0; place < names.size(); ++place) {
    if (!names[place].empty() && !reads_place(layout_, place))
      unread_.push_back(excerpt(names[place]));
  }
}

std::optional<Layout> StatedColumns::fit(const Line& line) const {
  Layout layout = layout_;
  const auto fits = [&] {
    RowParser parser;
    parser.use(layout);
    LogRow row;
    // A timestamp out of its place shows that the names are in another order, or too few.
    return parser.parse(line, row) == RowParser::Outcome::row &&
           parser.unreadable_timestamp().empty();
  };
  std::string_view text = line.text;
  const bool opens_with_time = take_timestamp_prefix(text).has_value();
  // A comma comes last, as it may be a decimal mark.
  for (const char separator : {';', '\t', '|', ','}) {
    if (separator != ',' && !contains(line.text, {&separator, 1})) continue;
    layout.separator = separator;
    layout.prefixed = opens_with_time;
    if (layout.prefixed && fits()) return layout;
    layout.prefixed = false;
    if (fits()) return layout;
  }
  layout.wrapped = line.text.starts_with('"');
  return layout.wrapped && fits() ? std::optional(layout) : std::nullopt;
}

// A name that is mistyped would else lose its column in silence.
void StatedColumns::add_notes(Notes& notes) const {
  if (unread_.empty()) return;
  notes.push_back(fmt::format("Of --columns, gputape does not read {}.", join(unread_, ", ")));
}

}  // namespace gputape

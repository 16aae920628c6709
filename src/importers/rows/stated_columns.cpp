#include "importers/rows/stated_columns.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "importers/formats/header.hpp"
#include "importers/formats/monitor_formats.hpp"
#include "importers/input/cells.hpp"
#include "importers/input/limits.hpp"

namespace gputape::importers {
namespace {

size_t count_read(const Layout& layout) {
  const std::vector<bool> is_read = layout.read_places();
  return static_cast<size_t>(std::count(is_read.begin(), is_read.end(), true));
}

}  // namespace

bool is_row_of(const Layout& layout, const Line& line) {
  RowParser parser;
  parser.use(layout);
  LogRow row;
  // A timestamp out of its place shows that the names are in another order, or too few.
  return parser.parse(line, row) == RowParser::Outcome::row &&
         parser.unreadable_timestamp().empty();
}

StatedColumns::StatedColumns(std::string_view list) {
  std::vector<std::string_view> names;
  split_cells(list, ',', names);
  if (names.size() > kMostLogColumns) {
    throw UsageError(fmt::format("--columns may name at most {} columns", kMostLogColumns));
  }
  layout_ = layout_of(names, Dialect::csv);
  // Some of dmon's names are plain words too.
  if (layout_of_fields(names, Dialect::csv).metrics.empty()) {
    const std::optional<Layout> dmon = parse_monitor_header(fmt::format("#{}", list));
    if (dmon && count_read(*dmon) >= count_read(layout_)) layout_ = *dmon;
  }
  if (layout_.metrics.empty()) {
    throw UsageError(fmt::format(
        "--columns names no reading that gputape knows in {}; give the fields of --query-gpu in "
        "their order, as in --columns timestamp,utilization.gpu,memory.used",
        excerpt(list, 100)));
  }
  layout_.is_stated = true;
}

std::optional<Layout> StatedColumns::fit(const Line& line) const {
  Layout layout = layout_;
  const auto fits = [&] { return is_row_of(layout, line); };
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

}  // namespace gputape::importers

#include "importers/formats/header.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "importers/formats/json_record.hpp"
#include "importers/formats/monitor_formats.hpp"
#include "importers/formats/own_header.hpp"
#include "importers/input/cells.hpp"
#include "importers/input/timestamp.hpp"

namespace gputape::importers {
namespace {

bool is_letter(char letter) { return (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z'; }

std::optional<Layout> parse_csv_header(std::string_view line, char separator) {
  std::vector<std::string_view> cells;
  split_cells(line, separator, cells);
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  Layout layout = layout_of(cells, Dialect::csv);
  layout.separator = separator;
  if (!layout.metrics.empty()) return layout;
  const bool other_query =
      layout.width > 1 && (layout_of_fields(cells, Dialect::csv).has_labels() ||
                           has_any_field(cells, {"timestamp", "pid"}));
  // With --columns, or in a refusal, a header is worth knowing even if none of it can be read.
  layout.is_doubtful = !other_query;
  const bool is_unclear = layout.width > 1 && !layout.ambiguous.empty() && layout.has_times();
  return other_query || is_unclear ? std::optional(layout) : std::nullopt;
}

std::optional<Layout> parse_json_header(std::string_view line) {
  JsonRecord record;
  if (!record.read(line)) return std::nullopt;
  const Layout layout = layout_of(
      std::vector<std::string_view>(record.keys.begin(), record.keys.end()), Dialect::json);
  return layout.metrics.empty() ? std::nullopt : std::optional(layout);
}

std::optional<Layout> parse_bare_header(std::string_view line) {
  if (trim(line).starts_with('{')) return parse_json_header(line);
  if (const size_t mark = line.find('#'); mark != std::string_view::npos) {
    if (auto found = parse_monitor_header(line.substr(mark))) return found;
  }
  std::optional<Layout> doubtful;
  for (const char separator : {',', ';', '\t', '|'}) {
    std::optional<Layout> found = parse_csv_header(line, separator);
    if (found && !found->is_doubtful) return found;
    if (found && (!doubtful || found->width > doubtful->width)) doubtful = std::move(found);
  }
  std::optional<Layout> layout =
      line.starts_with('"') ? parse_csv_header(unwrapped(line), ',') : std::nullopt;
  if (!layout || (layout->is_doubtful && doubtful)) return doubtful;
  layout->wrapped = true;
  return layout;
}

}  // namespace

Layout layout_of(std::span<const std::string_view> names, Dialect dialect) {
  Layout layout = layout_of_fields(names, dialect);
  layout.is_doubtful = !add_own_columns(layout);
  return layout;
}

std::optional<Layout> parse_header(std::string_view line) {
  // The command that made the log names the same fields.
  if (contains(line, "--query") || contains(line, "--format")) return std::nullopt;
  std::string plain;
  line = without_colours(line, plain);
  const bool prefixed = take_timestamp_prefix(line).has_value();
  std::optional<Layout> layout = parse_bare_header(line);
  if (layout) layout->prefixed = prefixed;
  return layout;
}

std::string_view unwrapped(std::string_view line) {
  if (line.starts_with('"')) line.remove_prefix(1);
  return line.substr(0, line.rfind('"'));
}

size_t first_field_at(std::string_view line, char separator) {
  constexpr size_t kLongestHeading = 80;
  constexpr size_t kFurthest = 8192;
  for (size_t at = 0; at < std::min(line.size(), kFurthest); ++at) {
    if (line[at] == ' ') continue;
    const std::string_view rest = line.substr(at, kLongestHeading);
    const std::string_view name = trim(rest.substr(0, rest.find(separator)));
    const Layout layout = layout_of_fields({&name, 1}, Dialect::csv);
    if (layout.timestamp || layout.has_labels() || !layout.metrics.empty()) return at;
    if (is_letter(line[at]) && is_plain_name(name)) return at;
  }
  return 0;
}

}  // namespace gputape::importers

#include "importers/rows/header_search.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "importers/formats/header.hpp"
#include "importers/input/cells.hpp"
#include "importers/input/foreign_formats.hpp"
#include "importers/input/limits.hpp"
#include "importers/rows/status_table.hpp"

namespace gputape::importers {
namespace {

// A prefix such as pdsh's "node1: " would hide the first column, and may mean several hosts.
void refuse_if_prefixed(const Line& header, const Layout& layout) {
  std::string_view text = header.text;
  take_timestamp_prefix(text);
  if (layout.dialect == Dialect::json) return;
  const std::string_view before = text.substr(
      0, layout.dialect == Dialect::csv ? first_field_at(text, layout.separator) : text.find('#'));
  const std::string_view prefix = trim(before);
  if (prefix.empty() || !before.ends_with(' ') || contains(before, {&layout.separator, 1})) return;
  if (!is_digit(prefix.back()) && prefix.back() != ':' && prefix.back() != ']') return;
  throw LogError(fmt::format(
      "has {} before its header (line {}), which is not a date and time; remove such text from "
      "every line, and keep each host's rows in a log of their own",
      excerpt(prefix), header.number));
}

class HeaderSearch {
 public:
  explicit HeaderSearch(const std::optional<StatedColumns>& stated) : stated_(stated) {}

  LogOpening run(LineReader& lines) {
    constexpr size_t kTablesOfALoop = 3;
    constexpr std::chrono::seconds kWaitForHeader{1};
    size_t bytes = 0;
    for (Line line; opening_.lines.size() <= kMostLinesBeforeHeader &&
                    bytes <= kMostBytesBeforeHeader && lines.next(line);) {
      if (trim(line.text).empty()) continue;
      opening_.lines.push_back({std::string(line.text), line.number, line.unended});
      bytes += line.text.size();
      if (settles(line)) {
        refuse_if_in_array();
        return std::move(opening_);
      }
      // A job often shows the table before it logs CSV, but a live pipe cannot be searched for
      // long.
      if (StatusTable::is_title(line.text) && ++tables_ == kTablesOfALoop) {
        lines.set_deadline(os::steady_now() + kWaitForHeader);
      }
    }
    const bool has_header = header_ && !header_->is_doubtful;
    if (!has_header && tables_ == 0) refuse();
    opening_.is_of_tables = !has_header;
    opening_.layout = has_header ? std::move(*header_) : StatusTable::layout();
    return std::move(opening_);
  }

 private:
  // Parts of an array can pass for CSV. It is read only if each object has a line to itself.
  void refuse_if_in_array() const {
    const std::string_view first = trim(opening_.lines.front().text);
    if (first.starts_with('[') && (first != "[" || opening_.layout.dialect != Dialect::json))
      refuse_if_json(first);
  }

  bool settles(const Line& line) {
    std::optional<Layout> layout = parse_header(line.text);
    // A doubtful header may be a title, or a row of the header above it.
    if (!layout || layout->is_doubtful) {
      if (settles_as_row(line)) return true;
      if (header_ && header_->is_doubtful) header_.reset();
    }
    if (!layout || (layout->is_doubtful && (header_ || layout->dialect == Dialect::json))) {
      return false;
    }
    names_ = layout->names;
    header_text_ = line.text;
    if (layout->metrics.empty()) {
      if (other_header_.empty()) other_header_ = line.text;
      return false;
    }
    if (!layout->is_doubtful) refuse_if_prefixed(line, *layout);
    header_ = std::move(layout);
    if (header_->is_doubtful || (stated_ && header_->dialect != Dialect::json)) return false;
    opening_.layout = std::move(*header_);
    return true;
  }

  // The first row shows whether --columns or the header describes the log.
  bool settles_as_row(const Line& line) {
    // A table's lines have cells between bars too.
    if (tables_ > 0 && contains(line.text, "|")) return false;
    if (std::optional<Layout> fitting = stated_ ? stated_->fit(line) : std::nullopt) {
      opening_.layout = std::move(*fitting);
      opening_.overridden_names = names_;
      opening_.header_text = header_text_;
      return true;
    }
    if (!header_ || !is_row_of(*header_, line)) return false;
    if (header_->is_doubtful) opening_.header_text = header_text_;
    opening_.layout = std::move(*header_);
    return true;
  }

  [[noreturn]] void refuse() const {
    std::vector<std::string_view> texts;
    texts.reserve(opening_.lines.size());
    for (const HeldLine& line : opening_.lines) texts.emplace_back(line.text);
    refuse_if_of_other_tool(texts);
    if (!other_header_.empty() && !stated_) {
      throw LogError(
          fmt::format("has no column of readings that gputape knows in its header {}; log "
                      "--query-gpu fields such as utilization.gpu, memory.used and power.draw, or "
                      "name its columns with --columns",
                      excerpt(other_header_, 100)));
    }
    refuse_headerless(texts, stated_ ? std::optional(stated_->width()) : std::nullopt);
  }

  const std::optional<StatedColumns>& stated_;
  LogOpening opening_;
  size_t tables_ = 0;
  std::optional<Layout> header_;  // the latest with readings, while no row has shown it right
  // Of the latest header of any kind.
  std::vector<std::string> names_;
  std::string header_text_;
  std::string other_header_;  // the first without readings
};

}  // namespace

LogOpening read_opening(LineReader& lines, const std::optional<StatedColumns>& stated) {
  return HeaderSearch(stated).run(lines);
}

}  // namespace gputape::importers

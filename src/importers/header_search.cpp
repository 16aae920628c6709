#include "importers/header_search.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "importers/cells.hpp"
#include "importers/foreign_formats.hpp"
#include "importers/limits.hpp"

namespace gputape {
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
    size_t bytes = 0;
    for (Line line; opening_.lines.size() <= kMostLinesBeforeHeader &&
                    bytes <= kMostBytesBeforeHeader && lines.next(line);) {
      if (trim(line.text).empty()) continue;
      opening_.lines.push_back({std::string(line.text), line.number, line.unended});
      bytes += line.text.size();
      if (settles(line)) return std::move(opening_);
    }
    if (!header_ || header_->is_doubtful) refuse();
    opening_.layout = std::move(*header_);
    return std::move(opening_);
  }

 private:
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

}  // namespace gputape

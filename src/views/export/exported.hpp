#pragma once

// What the exports share: their columns, and ways to spell millions of numbers quickly.

#include "analysis/series/rows.hpp"
#include "views/json/text_sink.hpp"

namespace gputape::views {

// Whether the metric has a column.
bool is_exported(Metric metric);
const std::vector<Metric>& exported_metrics();
bool has_exported_value(const analysis::Row& row);

bool has_simulated(const analysis::TapeSet& tapes);

// 63195 with two decimals is "631.95".
void append_decimal(std::string& text, std::int64_t scaled, int decimals);

// Any bytes as a JSON string, in ASCII.
std::string json_quoted(std::string_view text);

// iso_utc(), which asks the calendar only when the second changes.
class UtcText {
 public:
  explicit UtcText(Millis origin_unix_ms) : origin_unix_ms_(origin_unix_ms) {}

  void append_to(std::string& text, Millis time_ms);

 private:
  Millis origin_unix_ms_;
  std::optional<Millis> second_unix_ms_;
  std::string second_;  // up to the decimal point
};

}  // namespace gputape::views

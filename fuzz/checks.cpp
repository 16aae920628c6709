#include "checks.hpp"

#include "analysis/summarize.hpp"
#include "base/text.hpp"
#include "target.hpp"
#include "views/json/summary_json.hpp"
#include "views/reports/usage.hpp"
#include "views/text/summary_text.hpp"

namespace gputape::fuzz {
namespace {

// A few bytes can rightly hold 65,536 readings, and millions of them are only slow.
bool is_huge(tape::TapeReader& tape) {
  struct Counter : tape::TapeVisitor {
    void take_column(const Column& column) override { readings += column.size(); }
    size_t readings = 0;
  } counter;
  tape.visit(counter);
  return counter.readings > 100'000;
}

void check_text(const std::string& text) {
  require(text.size() < 1 << 20, "no reading makes the text endless");
  for (const std::string_view line : split(text, '\n')) {
    require(printable(line) == line, "the text cannot command a terminal");
  }
}

void check_views(const analysis::Summary& summary) {
  check_text(views::summary_text(summary, {100, false, true}));
  const std::string json = views::summary_json(summary);
  require(valid_utf8(json) == json, "the JSON is UTF-8");
}

}  // namespace

void check_summaries(tape::TapeReader tape) {
  if (is_huge(tape)) return;
  std::vector<tape::TapeReader> readers;
  readers.push_back(std::move(tape));
  analysis::TapeSet tapes(std::move(readers));
  // One summary an input keeps the fuzzer quick, so the tape's length chooses which.
  const Millis length_ms = tapes.span().to_ms;
  const TimeRange range =
      length_ms % 7 == 1 ? TimeRange{length_ms / 3, length_ms / 2} : TimeRange{};
  const analysis::Summary summary =
      analysis::summarize(tapes, range, views::sparkline_buckets(tapes));
  check_views(summary);
  if (summary.usage) check_text(views::usage_text(*summary.usage, tapes, {100, false, true}));
  if (length_ms % 7 == 2 && !summary.spans.empty()) {
    check_views(analysis::summarize_span(tapes, summary.spans.back().group.name, std::nullopt));
  }
}

}  // namespace gputape::fuzz

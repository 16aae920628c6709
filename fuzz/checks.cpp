#include "checks.hpp"

#include "analysis/summarize.hpp"
#include "base/text.hpp"
#include "target.hpp"
#include "views/summary_json.hpp"
#include "views/summary_text.hpp"

namespace gputape::fuzz {
namespace {

// A few bytes can rightly hold 65,536 readings, and millions of them are only slow.
bool is_huge(TapeReader& tape) {
  struct Counter : TapeVisitor {
    void take_column(const Column& column) override { readings += column.size(); }
    size_t readings = 0;
  } counter;
  tape.visit(counter);
  return counter.readings > 100'000;
}

void check_views(const Summary& summary) {
  const std::string text = summary_text(summary, {100, false, true});
  require(text.size() < 1 << 20, "no reading makes the text endless");
  for (const std::string_view line : split(text, '\n')) {
    require(printable(line) == line, "the text cannot command a terminal");
  }
  const std::string json = summary_json(summary);
  require(valid_utf8(json) == json, "the JSON is UTF-8");
}

}  // namespace

void check_summaries(TapeReader tape) {
  if (is_huge(tape)) return;
  std::vector<TapeReader> readers;
  readers.push_back(std::move(tape));
  TapeSet tapes(std::move(readers));
  // One summary an input keeps the fuzzer quick, so the tape's length chooses which.
  const Millis length_ms = tapes.span().to_ms;
  const TimeRange range =
      length_ms % 7 == 1 ? TimeRange{length_ms / 3, length_ms / 2} : TimeRange{};
  const Summary summary = summarize(tapes, range, sparkline_buckets(tapes));
  check_views(summary);
  if (length_ms % 7 == 2 && !summary.spans.empty()) {
    check_views(summarize_span(tapes, summary.spans.back().group.name, std::nullopt));
  }
}

}  // namespace gputape::fuzz

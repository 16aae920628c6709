#include "analysis/marks/named_span.hpp"

#include <fmt/format.h>

#include "analysis/marks/mark_reader.hpp"
#include "analysis/marks/mark_summary.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace gputape::analysis {
namespace {

struct SpanFinder : MarkListener {
  void take_span(const DecodedSpan& span) override {
    if (span.name != name) return;
    last = std::max(last.value_or(0), span.nth);
    if (nth && span.nth != nth) return;
    const TimeRange when{span.begin_us / 1000, span.end_us / 1000};
    if (found.empty() || found.back().within(when).empty()) found.push_back(when);
    found.back().extend(when);
  }

  std::string name;
  std::optional<std::int64_t> nth;
  std::optional<std::int64_t> last;
  Periods found;
};

std::string names_marked(TapeSet& tapes) {
  std::vector<std::string> names;
  for (const SpanGroup& group : summarize_marks(tapes, {tapes.span()}).spans) {
    if (names.size() < 10) names.push_back(group.name);
  }
  return names.empty() ? "none" : join(names, ", ");
}

}  // namespace

Periods periods_of_span(TapeSet& tapes, const std::string& name, std::optional<std::int64_t> nth) {
  SpanFinder finder;
  finder.name = name;
  finder.nth = nth;
  const auto listener_for = [&](const MarkingProcess& /*of*/) -> MarkListener& { return finder; };
  MarkReader reader(tapes.started_unix_ms(), MarkDecoder::Names::all);
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    reader.read(tapes, tape, listener_for);
    reader.finish(tapes, tape, listener_for);
  }
  if (!finder.last)
    throw Error(
        fmt::format("there is no span \"{}\"; the job marked {}", name, names_marked(tapes)));
  if (finder.found.empty()) {
    throw Error(fmt::format("there is no span \"{}\" number {}: they are numbered from 0 to {}",
                            name, *nth, *finder.last));
  }
  return unite(std::move(finder.found));
}

}  // namespace gputape::analysis

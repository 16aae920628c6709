#include <gputape/marks.h>

#include "analysis/summarize.hpp"
#include "analysis/summary/summary.hpp"
#include "api/links.hpp"
#include "api/live_tape.hpp"
#include "api/marked_span.hpp"
#include "client/note.hpp"
#include "client/recorders.hpp"
#include "os/system/clock.hpp"
#include "views/json/summary_json.hpp"

namespace gputape {

void wait_begin() noexcept { gputape_wait_begin(); }
void step_begin() noexcept { gputape_step_begin(); }
void step_end() noexcept { gputape_step_end(); }

void count(std::string_view name, double amount) noexcept {
  client::put_note(client::NoteKind::count, amount, name);
}

api::MarkedSpan::MarkedSpan(std::string_view name) : link(api::innermost_link()) {
  const client::BegunSpan begun = client::begin_span(name);
  id = begun.id;
  begin_ns = begun.steady_ns;
}

void api::MarkedSpan::end() noexcept {
  if (end_ns) return;
  const std::int64_t marked_ns = client::put_mark(client::MarkKind::span_end, id);
  end_ns = marked_ns != 0 || !link ? marked_ns : nanos_of(os::steady_now());
}

std::optional<analysis::Summary> api::joint_summary(const std::vector<MarkedSpan>& spans) {
  if (spans.empty() || !spans.front().link) return std::nullopt;
  link::Connection& link = *spans.front().link;
  const std::int64_t now_ns = nanos_of(os::steady_now());
  analysis::Periods periods;
  for (const api::MarkedSpan& span : spans) {
    const auto when = api::range_on_tape(link, span.begin_ns, span.end_ns.value_or(now_ns));
    if (!when || span.link.get() != &link) return std::nullopt;
    periods.push_back(*when);
  }
  // Tells of a recorder that has died.
  api::live_link();
  const std::string path = api::fresh_tape_path(link);
  if (path.empty()) return std::nullopt;
  analysis::TapeSet tapes = api::open_live_tape(path);
  if (periods.back().to_ms > tapes.span().to_ms && link.readings() == nullptr) return std::nullopt;
  return analysis::summarize_recent_spans(tapes, analysis::unite(std::move(periods)));
}

struct Span::State : api::MarkedSpan {
  using MarkedSpan::MarkedSpan;
};

Span::Span(std::string_view name) : state_(std::make_unique<State>(name)) {}

Span::~Span() { end(); }

void Span::end() noexcept { state_->end(); }

std::string Span::summary_json() const {
  const auto summary = api::joint_summary({*state_});
  return summary ? views::summary_json(*summary) : "";
}

}  // namespace gputape

#include "analysis/summary.hpp"
#include "library/links.hpp"
#include "library/live_tape.hpp"
#include "views/summary_json.hpp"

namespace gputape {
namespace {

// Tells one thread's steps from another's. It is small, to take one byte on the tape.
std::uint64_t thread_number() {
  static std::atomic<std::uint32_t> threads = 0;
  static thread_local std::uint32_t number = 0;
  if (number == 0) number = ++threads;
  return number;
}

}  // namespace

void wait_begin() noexcept { put_mark(MarkKind::wait_begin, thread_number()); }
void step_begin() noexcept { put_mark(MarkKind::step_begin, thread_number()); }
void step_end() noexcept { put_mark(MarkKind::step_end, thread_number()); }

struct Span::State {
  std::uint64_t id = 0;
  std::shared_ptr<Connection> link;
  std::int64_t begin_ns = 0;
  std::optional<std::int64_t> end_ns;
};

Span::Span(std::string_view name) : state_(std::make_unique<State>()) {
  static std::atomic<std::uint64_t> spans = 0;
  state_->id = ++spans;
  state_->link = innermost_link();
  state_->begin_ns =
      put_mark(MarkKind::span_begin, state_->id, name.substr(0, MarkRing::kLongestName));
}

Span::~Span() { end(); }

void Span::end() noexcept {
  if (state_->end_ns) return;
  const std::int64_t marked_ns = put_mark(MarkKind::span_end, state_->id);
  state_->end_ns = marked_ns != 0 || !state_->link ? marked_ns : nanos_of(steady_now());
}

std::string Span::summary_json() const {
  if (!state_->link) return "";
  const std::int64_t end_ns = state_->end_ns.value_or(nanos_of(steady_now()));
  // Tells of a recorder that has died.
  live_link();
  const std::string path = fresh_tape_path(*state_->link);
  const auto when = range_on_tape(*state_->link, state_->begin_ns, end_ns);
  if (path.empty() || !when) return "";
  TapeSet tapes = open_live_tape(path);
  if (when->from_ms > tapes.span().to_ms && state_->link->board() == nullptr) return "";
  return gputape::summary_json(summarize_recent_span(tapes, *when));
}

}  // namespace gputape

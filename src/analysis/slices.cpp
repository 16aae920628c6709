#include "analysis/slices.hpp"

#include <tuple>

namespace gputape {
namespace {

using SliceTaker = std::function<void(const MarkingProcess&, const Slice&)>;

// Pairs the marks of one process.
class SliceCutter {
 public:
  SliceCutter(const std::string& host, const SliceTaker& take)
      : process_{host, 0, {}}, take_(take) {}

  void cut(const MarkBatch& batch, std::int64_t offset_us) {
    process_.pid = batch.pid;
    if (batch.rank) process_.rank = batch.rank;
    if (batch.dropped > 0) {
      // What was open may have ended unseen.
      threads_.clear();
      take_(process_, {Slice::Kind::dropped_marks, latest_us_, latest_us_, 0, batch.dropped});
    }
    for (const Mark& mark : batch.marks) {
      latest_us_ = mark.time_us + offset_us;
      if (mark.kind == MarkKind::span_begin) {
        spans_[mark.id] = {Slice::Kind::span, latest_us_, 0, 0, 0, mark.name};
      } else if (mark.kind != MarkKind::span_end) {
        cut_thread(mark);
      } else if (auto span = spans_.extract(mark.id)) {
        end(span.mapped(), latest_us_);
      }
    }
  }

  void finish(std::int64_t end_us) {
    for (auto* open : {&threads_, &spans_}) {
      for (auto& [id, slice] : *open) {
        slice.is_open = true;
        end(slice, end_us);
      }
    }
  }

 private:
  // Any of the three marks ends a step, but only a step's beginning makes a wait count.
  void cut_thread(const Mark& mark) {
    const bool begins_step = mark.kind == MarkKind::step_begin;
    auto open = threads_.extract(mark.id);
    if (open && (begins_step || open.mapped().kind == Slice::Kind::step))
      end(open.mapped(), latest_us_);
    if (mark.kind == MarkKind::step_end) return;
    threads_[mark.id] = {begins_step ? Slice::Kind::step : Slice::Kind::wait, latest_us_, 0,
                         mark.id, begins_step ? steps_++ : steps_};
  }

  void end(Slice& slice, std::int64_t end_us) {
    slice.end_us = std::max(slice.begin_us, end_us);
    take_(process_, slice);
  }

  MarkingProcess process_;
  const SliceTaker& take_;
  std::map<std::uint64_t, Slice> threads_;
  std::map<std::uint64_t, Slice> spans_;
  std::uint64_t steps_ = 0;
  std::int64_t latest_us_ = 0;
};

struct BatchVisitor : TapeVisitor {
  bool wants_samples() const override { return false; }
  bool take_rollup(const Rollup& rollup) override {
    return !rollup.bulk_counts.contains(RecordType::marks);
  }
  void take_marks(const MarkBatch& batch) override { take(batch); }

  std::function<void(const MarkBatch&)> take;
};

}  // namespace

void for_each_slice(TapeSet& tapes, const SliceTaker& take) {
  std::map<std::tuple<std::string, std::uint32_t, std::optional<int>>, size_t> followed_on;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const std::string& host = tapes.facts(tape).header.host;
    std::map<std::uint32_t, SliceCutter> cutters;
    BatchVisitor visitor;
    visitor.take = [&](const MarkBatch& batch) {
      // Of nested recorders, the outer has all of a process's marks.
      size_t& on = followed_on.try_emplace({host, batch.pid, batch.rank}, tape).first->second;
      if (on != tape && tapes.span(on).to_ms > tapes.offset_ms(tape)) return;
      on = tape;
      cutters.try_emplace(batch.pid, host, take)
          .first->second.cut(batch, tapes.offset_ms(tape) * 1000);
    };
    if (tapes.facts(tape).has_marks) tapes.reader(tape).visit(visitor);
    for (auto& [pid, cutter] : cutters) cutter.finish(tapes.span(tape).to_ms * 1000);
  }
}

}  // namespace gputape

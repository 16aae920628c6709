#include "analysis/summarize.hpp"

#include <fmt/format.h>

#include <cmath>

#include "analysis/cluster/nodes.hpp"
#include "analysis/diagnosis/diagnosis.hpp"
#include "analysis/marks/named_span.hpp"
#include "analysis/measurement/gpu_figures.hpp"
#include "analysis/measurement/measurement.hpp"
#include "analysis/summary/cost.hpp"
#include "analysis/work/counts.hpp"
#include "base/text.hpp"

namespace gputape::analysis {
namespace {

// A job that names each span anew must not make its report take minutes.
constexpr size_t kMostMeasuredSpans = 100;

void add_facts(Summary& summary, const TapeSet& tapes, size_t tape) {
  const tape::TapeFacts& facts = tapes.facts(tape);
  summary.complete &= facts.ending.has_value();
  summary.may_be_cut_off |= tapes.is_cut_off(tape);
  if (facts.header.is_imported()) {
    if (!summary.is_recorded) summary.source = kImportedOrigin;
  } else if (!facts.devices.empty() && !std::exchange(summary.is_recorded, true)) {
    const auto driver = facts.drivers.find(facts.devices_by_vendor().front()->vendor);
    summary.source = driver != facts.drivers.end() ? driver->second.api : facts.header.origin;
  }
  summary.simulated |= facts.is_simulated();
  std::vector<std::string> versions;
  versions.reserve(facts.drivers.size());
  for (const auto& [vendor, driver] : facts.drivers) {
    if (!driver.version.empty() || facts.drivers.size() == 1)
      versions.insert(vendor == kNvidia ? versions.begin() : versions.end(), driver.version);
  }
  if (!versions.empty()) summary.driver_version = join(versions, ", ");
  for (Event event : facts.events) {
    event.time_ms += tapes.offset_ms(tape);
    if (!is_timeless(event) && !summary.range.holds(event.time_ms)) continue;
    const auto gpu = facts.devices.find(event.source);
    summary.events.push_back(
        {event, facts.header.host, gpu == facts.devices.end() ? "" : gpu->second.uuid});
  }
  if (!facts.ending || !facts.ending->overhead) return;
  const Overhead& more = *facts.ending->overhead;
  Overhead& overhead = summary.overhead ? *summary.overhead : summary.overhead.emplace();
  overhead.cpu_s += more.cpu_s;
  overhead.interval_ms = std::max(overhead.interval_ms, more.interval_ms);
  for (const auto& [name, cost] : more.calls) {
    CallCost& sum = overhead.calls[name];
    sum = {sum.count + cost.count, sum.total_s + cost.total_s,
           std::max(sum.longest_s, cost.longest_s)};
  }
}

StepSummary steps_of(const MarkSummary& marks, const std::vector<JobSummary>& jobs) {
  StepSummary steps{marks.step_count, marks.dropped_marks, {}, {}, {}, marks.ranks};
  for (const RankSteps& rank : marks.ranks) {
    steps.durations.add(rank.steps);
    steps.waits.add(rank.waits);
  }
  for (const JobSummary& of : jobs) steps.is_instrumented |= of.job.has_instrumented_steps;
  return steps;
}

// The job's, times the share that the survey's nodes spent in that scope.
std::optional<Measurement> estimate_job_energy(const Summary& summary, NodeSample& sampled,
                                               const Scope& scope) {
  const auto weighted_j = [&](const std::vector<NodeSummary>& nodes) {
    double sum_j = 0;
    for (const NodeSummary& node : nodes) {
      const auto weight = sampled.weights.find(node.host);
      if (weight == sampled.weights.end() || node.gpu_count == 0) continue;
      sum_j += node.total.job_energy_j ? weight->second * node.total.job_energy_j->value : NAN;
    }
    return sum_j;
  };
  if (!summary.total.job_energy_j) return std::nullopt;
  const double share =
      weighted_j(measure(sampled.tapes, {scope}).front().nodes) / weighted_j(summary.nodes);
  if (!std::isfinite(share)) return std::nullopt;
  return Measurement{share * summary.total.job_energy_j->value, kByExaminedNodes};
}

// While a server gave no answer, its energy is known and its tokens are not.
void rate_tokens_by_answers(Summary& summary, TapeSet& tapes, const Periods& unanswered) {
  const Periods answered = without({summary.range}, unanswered);
  const Scope scope{summary.range, &answered};
  std::vector<CountSummary> known = count_totals(tapes, {scope}).front();
  if (!answered.empty())
    add_rates(known, to_seconds(length_of(answered)), measure(tapes, {scope}).front().total);
  for (size_t i = 0; i < known.size(); ++i) {
    if (known[i].name != kTokens && known[i].name != kPromptTokens) continue;
    summary.counts[i].per_s = known[i].per_s;
    summary.counts[i].energy_j_each = known[i].energy_j_each;
  }
}

// `scopes` are those of the spans at `positions`, and last the summary's own.
void add_counts(Summary& summary, TapeSet& tapes, const std::vector<Scope>& scopes,
                const std::vector<size_t>& positions) {
  std::vector<std::vector<CountSummary>> totals = count_totals(tapes, scopes);
  summary.counts = std::move(totals.back());
  for (size_t i = 0; i < positions.size(); ++i)
    summary.spans[positions[i]].counts = std::move(totals[i]);
  // The time of counts that were lost would be put down to the others.
  if (summary.steps && summary.steps->dropped_marks > 0) return;
  add_rates(summary.counts, to_seconds(summary.duration_ms), summary.total);
  for (SpanSummary& span : summary.spans) add_rates(span.counts, span.duration_s, span.total);
  if (const auto& serving = summary.verdict.serving; serving && !serving->unanswered.empty())
    rate_tokens_by_answers(summary, tapes, serving->unanswered);
}

// Comes after the summary's own figures, which tell how far apart the readings are.
void add_marks(Summary& summary, TapeSet& tapes, NodeSample* sampled, MarkSummary marks,
               const Scope& whole) {
  std::deque<Periods> periods;
  std::vector<Scope> scopes;
  std::vector<size_t> measured_spans;
  const auto blank_gpus = std::make_shared<std::vector<GpuSummary>>(
      marks.spans.empty() ? std::vector<GpuSummary>() : summary.gpus);
  for (GpuSummary& gpu : *blank_gpus) {
    blank_as_too_short(gpu);
    gpu.curves = {};
  }
  summary.spans.reserve(marks.spans.size());
  for (SpanGroup& group : marks.spans) {
    SpanSummary& span = summary.spans.emplace_back();
    span.duration_s = group.duration_s;
    span.group = std::move(group);
    if (summary.spans.size() > kMostMeasuredSpans) continue;
    Periods marked = periods_of(span.group.time);
    const Millis interval_ms = kept_interval_ms(summary).value_or(0);
    const bool is_blurred = span.group.time.is_blurred();
    span.is_too_short =
        is_blurred ? span.group.mean_us / 1000 < interval_ms : are_too_short(marked, interval_ms);
    if (span.is_too_short) {
      span.gpus = blank_gpus;
    } else if (!is_blurred) {
      scopes.push_back({summary.range, &periods.emplace_back(std::move(marked))});
      measured_spans.push_back(summary.spans.size() - 1);
    }
  }
  if (!marks.ranks.empty() || marks.dropped_marks > 0)
    summary.steps = steps_of(marks, summary.jobs);
  // The time of steps that were lost would be put down to the others.
  const bool has_energy = marks.step_count > 0 && marks.dropped_marks == 0;
  const Scope stepping{summary.range, &marks.step_periods};
  if (has_energy && summary.duration_ms > 0)
    summary.steps->per_s = static_cast<double>(marks.step_count) / to_seconds(summary.duration_ms);
  if (has_energy && sampled == nullptr) scopes.push_back(stepping);

  std::vector<Measured> measured = measure(tapes, scopes);
  for (size_t i = 0; i < measured_spans.size(); ++i) {
    summary.spans[measured_spans[i]].gpus =
        std::make_shared<std::vector<GpuSummary>>(std::move(measured[i].gpus));
    summary.spans[measured_spans[i]].total = measured[i].total;
  }
  scopes.resize(measured_spans.size());
  scopes.push_back(whole);
  add_counts(summary, tapes, scopes, measured_spans);
  if (!has_energy) return;
  auto& energy = summary.steps->energy_j_per_step =
      sampled != nullptr ? estimate_job_energy(summary, *sampled, stepping)
                         : measured.back().total.job_energy_j;
  if (!energy) return;
  energy->value /= static_cast<double>(marks.step_count);
  if (marks.has_longer_pauses) energy->method = kWithPauses;
}

Summary summarize_scope(TapeSet& tapes, const Scope& scope, size_t curve_buckets, bool is_brief) {
  Summary summary;
  summary.source = "none";
  summary.is_dated = tapes.is_dated();
  summary.started_unix_ms = tapes.started_unix_ms();
  summary.length_ms = tapes.span().to_ms;
  summary.range = scope.range;
  summary.duration_ms =
      scope.periods != nullptr ? length_of(*scope.periods) : scope.range.length_ms();
  Measured measured = std::move(measure(tapes, {scope}, curve_buckets).front());
  summary.jobs = std::move(measured.jobs);
  summary.gpus = std::move(measured.gpus);
  summary.total = measured.total;
  summary.nodes = std::move(measured.nodes);
  MarkSummary marks = summarize_marks(tapes, scope, is_brief);
  describe_cluster(tapes, marks, summary);
  auto chosen = scope.periods == nullptr ? sample_nodes(tapes, summary) : std::nullopt;
  NodeSample* sampled = chosen ? &*chosen : nullptr;
  for (NodeSummary& node : summary.nodes)
    node.is_examined = !chosen || chosen->weights.contains(node.host);
  if (scope.periods == nullptr) diagnose(tapes, sampled, marks, summary);
  add_marks(summary, tapes, sampled, std::move(marks), scope);
  if (scope.periods == nullptr) summary.usage = usage_in(tapes, scope.range);

  // After the readings, among which damage can come to light.
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    summary.tapes.push_back(tapes.reader(tape).name());
    add_facts(summary, tapes, tape);
  }
  std::stable_sort(summary.events.begin(), summary.events.end(),
                   [](const auto& a, const auto& b) { return a.event.time_ms < b.event.time_ms; });
  summary.cost = cost_of(summary, {});
  return summary;
}

}  // namespace

Summary summarize(TapeSet& tapes, TimeRange range, size_t curve_buckets) {
  return summarize_scope(tapes, {range.within(tapes.span())}, curve_buckets, false);
}

Summary summarize_recent_spans(TapeSet& tapes, const Periods& periods) {
  return summarize_scope(tapes, {{periods.front().from_ms, periods.back().to_ms}, &periods}, 0,
                         true);
}

Summary summarize_span(TapeSet& tapes, const std::string& name, std::optional<std::int64_t> nth,
                       size_t curve_buckets) {
  const Periods periods = periods_of_span(tapes, name, nth);
  const Scope scope{{periods.front().from_ms, periods.back().to_ms}, &periods};
  Summary summary = summarize_scope(tapes, scope, curve_buckets, false);
  summary.span_label = nth ? fmt::format("{}:{}", name, *nth) : name;
  return summary;
}

}  // namespace gputape::analysis

#include "views/figure_names.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "views/json.hpp"
#include "views/summary_json.hpp"

namespace gputape {
namespace {

// A summary with one of everything, against which names are checked whatever a run lacks.
OrderedJson full_summary_json() {
  Summary full;
  GpuSummary gpu;
  for (const Metric metric : kAllMetrics) {
    if (info(metric).role == MetricRole::gpu)
      gpu.metrics[metric] = full.total.metrics[metric].emplace();
  }
  full.gpus = {gpu};
  full.jobs.emplace_back();
  full.nodes.push_back({"", 1, full.total, {}});
  full.run.slowest_rank.emplace();
  RankSteps rank;
  rank.steps.add(1);
  rank.waits.add(1);
  full.steps = {1, 0, rank.steps, rank.waits, {}, {rank}};
  SpanGroup group{"NAME", 1, std::vector<SpanInstance>(1)};
  full.spans.push_back({std::move(group), 1, false, full.gpus, full.total});
  full.overhead.emplace();
  full.verdict.breakdown.emplace().time_s[Phase::working] = 1;
  full.verdict.breakdown->spinning.emplace();
  full.cost.emplace();
  OrderedJson json = OrderedJson::parse(summary_json(full));
  for (const char* key : {"events", "findings", "unchecked", "post_mortem"}) json.erase(key);
  return json;
}

// Walks a name down a summary and down the full one.
class Walk {
 public:
  Walk(const std::string& name, const OrderedJson& summary, const OrderedJson& full)
      : name_(name), rest_(name), here(&summary), shape_(&full) {
    while (!rest_.empty()) step();
    if (!shape_->is_primitive()) refuse("is not one figure");
    if (here != nullptr && !here->is_null() && !here->is_number()) refuse("is not a number");
  }

 private:
  std::string_view take(size_t length) {
    const std::string_view word = rest_.substr(0, length);
    rest_.remove_prefix(std::min(rest_.size(), word.size() + 1));
    return word;
  }

  void enter(const std::string& key) {
    shape_ = &shape_->at(key);
    parent = here;
    here = here != nullptr && here->contains(key) ? &here->at(key) : nullptr;
    path.push_back(key);
  }

  void step() {
    if (shape_->is_array()) {
      step_into_list();
      return;
    }
    const std::string_view before = rest_;
    const std::string key(take(rest_.find('.')));
    // "total" and "metrics" may be left out.
    const auto has = [&](const char* inner) {
      return shape_->contains(inner) && shape_->at(inner).contains(key);
    };
    if (!shape_->contains(key) && shape_->contains("total") &&
        (has("total") || shape_->at("total").at("metrics").contains(key))) {
      enter("total");
    }
    if (!shape_->contains(key) && has("metrics")) enter("metrics");
    if (!shape_->contains(key)) {
      rest_ = before;
      refuse("is not a figure of the summary");
    }
    enter(key);
  }

  // Its name ends where a span's key begins.
  size_t absent_span_length() const {
    const OrderedJson& span = shape_->front();
    const OrderedJson& total = span.at("total");
    for (size_t dot = rest_.find('.'); dot != std::string_view::npos;) {
      const size_t next = rest_.find('.', dot + 1);
      const std::string key(rest_.substr(dot + 1, next - dot - 1));
      if (span.contains(key) || total.contains(key) || total.at("metrics").contains(key))
        return dot;
      dot = next;
    }
    return rest_.find('.');
  }

  void step_into_list() {
    if (shape_->empty()) refuse("is not a number");
    const OrderedJson* list = std::exchange(here, nullptr);
    if (path.back() == "spans") {
      // A span's name may hold dots.
      size_t longest = 0;
      for (const OrderedJson& span : *list) {
        const auto& span_name = span.at("name").get_ref<const std::string&>();
        if (span_name.size() < longest || !rest_.starts_with(span_name + ".")) continue;
        here = &span;
        longest = span_name.size();
      }
      const std::string_view span_name = take(here != nullptr ? longest : absent_span_length());
      if (here == nullptr) absence = fmt::format("the job marked no span \"{}\"", span_name);
    } else {
      const auto number = parse_number<size_t>(rest_.substr(0, rest_.find('.')));
      if (!number) refuse("needs a position from 0 after \"" + path.back() + "\"");
      take(rest_.find('.'));
      if (list != nullptr && *number < list->size()) here = &list->at(*number);
      if (here == nullptr && absence.empty())
        absence = fmt::format("\"{}\" has no number {}", path.back(), *number);
      if (path.back() == "gpus") gpu = number;
    }
    shape_ = &shape_->front();
  }

  [[noreturn]] void refuse(const std::string& fault) const {
    std::vector<std::string> keys;
    const auto offer = [&](const OrderedJson& object) {
      for (const auto& [key, value] : object.items()) {
        const bool is_figure =
            value.is_structured() || !unit_of_figure(key).empty() || !object.contains("total");
        if (is_figure && key != "total" && key != "metrics") keys.push_back(key);
      }
    };
    if (shape_->is_object()) offer(*shape_);
    if (shape_->contains("total")) {
      for (const char* key : {"job_memory_peak_mib", "energy_j", "job_energy_j"})
        keys.emplace_back(key);
    }
    if (shape_->contains("total") || shape_->contains("metrics"))
      keys.emplace_back("any metric, as in utilization_pct.mean");
    std::string known = name_.substr(0, name_.size() - rest_.size());
    if (known.ends_with('.')) known.pop_back();
    throw UsageError(fmt::format(
        "{} {}{}", name_, fault,
        keys.empty() ? ""
                     : fmt::format("; {} has {}", known.empty() ? "it" : known, join(keys, ", "))));
  }

  const std::string& name_;
  std::string_view rest_;

 public:
  const OrderedJson* here;  // null where this summary has nothing
  const OrderedJson* parent = nullptr;
  std::vector<std::string> path;  // in full, less positions and names of spans
  std::optional<size_t> gpu;
  std::string absence;

 private:
  const OrderedJson* shape_;
};

bool is_on(const Walk& walk, std::string_view key) {
  return std::find(walk.path.begin(), walk.path.end(), key) != walk.path.end();
}

// The readings that a figure of the GPUs is made from.
std::optional<Metric> metric_behind(const Walk& walk) {
  const std::string& last = walk.path.back();
  if (contains(last, "energy") || contains(last, "co2")) return Metric::power_w;
  if (last == "job_memory_peak_mib") return Metric::job_memory_mib;
  if (is_on(walk, "metrics")) return metric_named(walk.path[walk.path.size() - 2]);
  const bool is_of_phases = is_on(walk, "breakdown") || is_on(walk, "wasted") ||
                            is_on(walk, "spinning") || last == "wasted_price";
  return is_of_phases && !is_on(walk, "unknown") ? std::optional(Metric::utilization_pct)
                                                 : std::nullopt;
}

std::string flaw_in(const Summary& summary, const GpuSummary& gpu, Metric metric, bool is_energy) {
  const std::string of_gpu = summary.gpus.size() > 1 ? " on GPU " + gpu.label : "";
  const bool is_counted = is_energy && gpu.energy_j && gpu.energy_j->method == kByCounter;
  if (gpu.is_frozen[metric] && !is_counted)
    return fmt::format("the sensor of {} seems frozen{}", info(metric).name, of_gpu);
  const auto& statistics = gpu.metrics[metric];
  if (!statistics && !is_counted) return gpu.device.missing[metric] + of_gpu;
  const double duration_s = to_seconds(summary.duration_ms);
  const double seen_s = is_energy ? gpu.energy_share_of_time * duration_s : statistics->covered_s;
  // A metric has no reading for up to one of its intervals at either end.
  double edges_s = is_energy ? 0 : 2 * std::max(1.0, to_seconds(gpu.kept_interval_ms));
  if (!is_energy && statistics->count > 2)
    edges_s = std::min(edges_s, 0.3 + 2 * seen_s / static_cast<double>(statistics->count - 1));
  if (duration_s - seen_s <= edges_s + 0.05 * duration_s) return "";
  return fmt::format("it was read for only {:.0f}% of the time{}", 100 * seen_s / duration_s,
                     of_gpu);
}

// Why a figure is missing, or cannot be trusted. Empty if nothing speaks against it.
std::string flaw_in(const Summary& summary, const Walk& walk) {
  if (!summary.complete) return "the tape is cut off or still being written";
  if (summary.run.missing.any_tape()) return "the tapes of some nodes or ranks are missing";
  for (const EventSummary& of : summary.events) {
    if (of.event.kind == "damaged") return of.event.message;
  }
  if (!walk.absence.empty()) return walk.absence;
  if (walk.path.front() == "steps" && !summary.steps) return "the job marked no steps";
  if (walk.path.front() == "cost" && !summary.cost) return "give --price or --carbon";
  const bool is_of_marks = walk.path.front() == "steps" || walk.path.front() == "spans";
  if (is_of_marks && summary.steps && summary.steps->dropped_marks > 0 &&
      walk.path.back() != "dropped")
    return "marks were lost";
  const auto metric = metric_behind(walk);
  const auto& lacking = summary.run.missing.hosts_without_gpus;
  if (!lacking.empty() && !walk.gpu && (metric || walk.path.front() == "cost"))
    return "no GPU was recorded on " + short_host(lacking.front());
  if (!metric) return "";
  bool has_gpu = false;
  for (size_t i = 0; i < summary.gpus.size(); ++i) {
    if (walk.gpu ? i != *walk.gpu : !summary.gpus[i].counts_in_total()) continue;
    has_gpu = true;
    const bool is_energy = metric == Metric::power_w && !is_on(walk, "metrics");
    std::string flaw = flaw_in(summary, summary.gpus[i], *metric, is_energy);
    if (!flaw.empty()) return flaw;
  }
  if (has_gpu) return "";
  return summary.gpus.empty() ? "no GPU was recorded" : "the job was not seen on any GPU";
}

// No finding says little where the rules had nothing to go by.
NamedFigure troubles_in(const FigureIndex& figures, const Summary& summary) {
  const auto& findings = summary.verdict.findings;
  const auto count = std::count_if(findings.begin(), findings.end(), [](const Finding& finding) {
    return finding.severity == Severity::trouble;
  });
  const std::string doubt = summary.verdict.is_judged ? figures.find("wasted.time_s").why_unknown
                                                      : "a run under 10 s gets none";
  if (count == 0 && !doubt.empty()) return {std::nullopt, doubt, false};
  return {static_cast<double>(count), "", false};
}

}  // namespace

std::string_view unit_of_figure(std::string_view name) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 11> kEndings{
      {{"_mib_per_s", "MiB/s"},
       {"_j_per_step", "J"},
       {"_mib", "MiB"},
       {"_j", "J"},
       {"_ms", "ms"},
       {"_s", "s"},
       {"_pct", "%"},
       {"_w", "W"},
       {"_c", "C"},
       {"_mhz", "MHz"},
       {"_g", "g"}}};
  for (const std::string_view statistic :
       {".mean", ".min", ".max", ".sd", ".p50", ".p95", ".last"}) {
    if (name.ends_with(statistic)) name.remove_suffix(statistic.size());
  }
  for (const auto& [ending, unit] : kEndings) {
    if (name.ends_with(ending)) return unit;
  }
  return "";
}

std::string figure_text(std::string_view name, double value) {
  const std::string_view unit = unit_of_figure(name);
  if (unit == "MiB") return format_mib(value);
  if (unit == "J") return format_energy(value);
  if (unit == "s") return format_duration(value);
  if (unit.empty()) return fmt::format("{:.10g}", value);
  return fmt::format("{:.{}f}{}{}", value, value < 10 && unit != "%" ? 2 : 1,
                     unit == "%" ? "" : " ", unit);
}

struct FigureIndex::Tree {
  OrderedJson summary;
  OrderedJson full;
};

FigureIndex::FigureIndex(const Summary& summary)
    : summary_(summary),
      tree_(new Tree{OrderedJson::parse(summary_json(summary)), full_summary_json()}) {}

FigureIndex::~FigureIndex() = default;

NamedFigure FigureIndex::find(const std::string& name) const {
  if (name == "findings") return troubles_in(*this, summary_);
  const Walk walk(name, tree_->summary, tree_->full);
  NamedFigure figure{std::nullopt, flaw_in(summary_, walk), false};
  if (!figure.why_unknown.empty()) return figure;
  if (walk.here == nullptr || walk.here->is_null()) {
    figure.why_unknown = "it could not be measured in this run";
    return figure;
  }
  figure.value = walk.here->get<double>();
  const std::string& key = walk.path.back();
  const char* method_key = key == "job_memory_peak_mib" ? "job_memory_method"
                           : key == "job_energy_j"      ? "job_energy_method"
                                                        : "energy_method";
  const OrderedJson method = walk.parent->value(method_key, OrderedJson());
  figure.is_estimate = (contains(key, "memory") && method == "device_delta") ||
                       (contains(key, "energy") && method == "utilization_share");
  return figure;
}

}  // namespace gputape

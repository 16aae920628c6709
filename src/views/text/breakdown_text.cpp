#include "views/text/breakdown_text.hpp"

#include <fmt/format.h>

#include <cmath>

#include "analysis/diagnosis/rules/rules.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "views/text/work_text.hpp"

namespace gputape::views {
namespace {

// A phase less its spinning, or else the spinning of all phases.
struct BarPart {
  std::optional<analysis::Phase> phase;
  std::string_view title;
  std::string_view block;
  std::string_view ascii;

  std::string_view name() const {
    return phase ? analysis::kPhases[static_cast<size_t>(*phase)].name : title;
  }
  bool is_wasted() const {
    return !phase || analysis::kPhases[static_cast<size_t>(*phase)].is_wasted;
  }
};

constexpr auto kBarParts =
    std::to_array<BarPart>({{analysis::Phase::startup, "start-up", "<", "<"},
                            {analysis::Phase::working, "working", "█", "#"},
                            {analysis::Phase::throttled, "throttled", "▄", "="},
                            {std::nullopt, "spinning", "░", "o"},
                            {analysis::Phase::waiting, "waiting", "▒", "~"},
                            {analysis::Phase::idle, "long idle", "·", "."},
                            {analysis::Phase::tail, "tail", ">", ">"},
                            {analysis::Phase::unknown, "unknown", "?", "?"}});

double seconds_of(const analysis::Breakdown& breakdown, const BarPart& part) {
  const analysis::ByPhase spun_s = breakdown.spinning.value_or(analysis::Spinning()).time_s;
  return part.phase ? breakdown.time_s[*part.phase] - spun_s[*part.phase] : spun_s.total();
}

// Whole parts that add up to `units`: what rounding down leaves goes to the largest remainders.
std::array<int, kBarParts.size()> dealt_out(const analysis::Breakdown& breakdown, int units) {
  std::array<int, kBarParts.size()> parts{};
  std::array<double, kBarParts.size()> remainders{};
  int left = units;
  for (size_t i = 0; i < parts.size(); ++i) {
    // Readings beyond their range give shares beyond 0 to 1, whose bars would fill the memory.
    const double due = units * seconds_of(breakdown, kBarParts[i]) / breakdown.time_s.total();
    const double exact = due > 0 ? std::min<double>(due, units) : 0;
    parts[i] = static_cast<int>(exact);
    remainders[i] = exact - parts[i];
    left -= parts[i];
  }
  for (; left > 0; --left) {
    const auto largest = std::max_element(remainders.begin(), remainders.end());
    ++parts[static_cast<size_t>(largest - remainders.begin())];
    *largest = -1;
  }
  return parts;
}

std::string drawn(size_t part, int cells, const TextStyle& style) {
  std::string run;
  for (int i = 0; i < cells; ++i)
    run += style.unicode ? kBarParts[part].block : kBarParts[part].ascii;
  const auto which = kBarParts[part].phase;
  if (cells == 0 || which == analysis::Phase::working) return run;
  return which == analysis::Phase::unknown ? style.dim(run) : style.notable(run);
}

std::string money(double amount) {
  if (amount >= 1000) return grouped_digits(amount);
  return fmt::format("{:.{}f}", amount, amount >= 0.1 || amount == 0 ? 2 : 4);
}

std::string grams(double amount_g) {
  if (amount_g >= 1000) return fmt::format("{:.2f} kg", amount_g / 1000);
  return fmt::format("{:.{}f} g", amount_g, amount_g < 10 ? 2 : 0);
}

std::string bar_lines(const analysis::Breakdown& breakdown, const TextStyle& style) {
  constexpr size_t kLongestBar = 100;
  const size_t columns = std::min(style.columns - kLabelColumns, kLongestBar);
  const auto cells = dealt_out(breakdown, static_cast<int>(columns));
  const auto percents = dealt_out(breakdown, 100);
  std::string lines = style.bold(fmt::format("{:<{}}", "  GPU time", kLabelColumns));
  for (size_t i = 0; i < cells.size(); ++i) lines += drawn(i, cells[i], style);
  size_t used = columns;
  for (size_t i = 0; i < percents.size(); ++i) {
    if (percents[i] == 0) continue;
    const std::string entry = fmt::format(" {} {}%", kBarParts[i].title, percents[i]);
    const bool fits = used + 3 + entry.size() <= columns;
    lines += (fits ? "  " : "\n" + std::string(kLabelColumns, ' ')) + drawn(i, 1, style) + entry;
    used = (fits ? used + 3 : 1) + entry.size();
  }
  return lines + "\n";
}

void add_wasted(Facts& facts, const analysis::Verdict& verdict) {
  const analysis::Breakdown breakdown = *verdict.spending();
  if (!breakdown.time_s.wasted()) return;
  const auto percents = dealt_out(breakdown, 100);
  int wasted_pct = 0;
  for (size_t i = 0; i < percents.size(); ++i)
    wasted_pct += kBarParts[i].is_wasted() ? percents[i] : 0;
  std::string text = fmt::format("{}% of the time", wasted_pct);
  if (const auto& energy_j = breakdown.energy_j; energy_j && energy_j->wasted()) {
    text += fmt::format(", and about {:.0f}% of the energy",
                        100 * *energy_j->wasted() / energy_j->total());
  }
  if (verdict.spare.count > 0) text += ", with " + counted(verdict.spare.count, "unused GPU");
  const double doubtful = breakdown.doubtful_s / breakdown.time_s.total();
  if (verdict.is_judged && doubtful >= 0.1) {
    text +=
        fmt::format("; for {:.0f}% of the time, work cannot be told from spinning", 100 * doubtful);
  }
  // Time in which requests waited is not to spare.
  const auto& serving = verdict.serving;
  const bool was_stuck =
      serving && (serving->stalls > 0 || analysis::finding_of(verdict.findings, "hang") != nullptr);
  facts.emplace_back(!serving ? "Wasted" : was_stuck ? "Idle" : "Spare", text);
}

void add_cost(Facts& facts, const analysis::Cost& cost, const analysis::SpareGpus& spare) {
  const auto wasted = [](std::optional<double> amount, auto format) {
    return amount ? ", of which " + format(*amount) + " wasted" : std::string();
  };
  if (cost.price) {
    facts.emplace_back(
        "Cost", fmt::format("{} for {} on {}{}{}", money(*cost.price),
                            format_duration(cost.gpu_hours * 3600 / static_cast<double>(cost.gpus)),
                            counted(cost.gpus, "GPU"),
                            spare.count > 0 ? fmt::format(" ({} unused)", spare.count) : "",
                            wasted(cost.wasted_price, money)));
  }
  if (!cost.rates.carbon_g_per_kwh) return;
  facts.emplace_back("CO2", cost.co2_g ? grams(*cost.co2_g) + wasted(cost.wasted_co2_g, grams)
                                       : "unknown, because the energy is unknown");
}

bool has_known_phases(const analysis::Summary& summary) {
  const auto& breakdown = summary.verdict.breakdown;
  return breakdown &&
         breakdown->time_s[analysis::Phase::unknown] < 0.995 * breakdown->time_s.total();
}

}  // namespace

std::vector<PhaseShare> phase_shares(const analysis::Summary& summary) {
  std::vector<PhaseShare> shares;
  if (!has_known_phases(summary)) return shares;
  const auto percents = dealt_out(*summary.verdict.breakdown, 100);
  for (size_t i = 0; i < percents.size(); ++i) {
    if (percents[i] > 0) shares.push_back({kBarParts[i].name(), kBarParts[i].title, percents[i]});
  }
  return shares;
}

Facts spending_facts(const analysis::Summary& summary) {
  Facts facts;
  if (has_known_phases(summary)) add_wasted(facts, summary.verdict);
  for (auto& fact : request_facts(summary)) facts.push_back(std::move(fact));
  if (summary.cost) add_cost(facts, *summary.cost, summary.verdict.spare);
  return facts;
}

std::string breakdown_text(const analysis::Summary& summary, const TextStyle& style) {
  return (has_known_phases(summary) ? bar_lines(*summary.verdict.breakdown, style) : "") +
         labelled(spending_facts(summary), style);
}

}  // namespace gputape::views

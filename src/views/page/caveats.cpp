#include "views/page/caveats.hpp"

#include <fmt/format.h>

#include "analysis/figures/figure.hpp"
#include "base/text.hpp"
#include "views/page/table_json.hpp"
#include "views/text/headline.hpp"
#include "views/text/marks_text.hpp"
#include "views/text/nodes_text.hpp"
#include "views/text/summary_text.hpp"

namespace gputape::views {
namespace {

// The rows and columns of the table in python/gputape/_notebook.py.
constexpr size_t kMostNotebookRows = 16;
constexpr std::array kNotebookFigures{"utilization_pct.mean", "memory_used_mib.max",
                                      "job_memory_mib.max",   "power_w.mean",
                                      "temperature_c.max",    "energy_j"};

// Only of that GPU's readings: what is amiss with the whole run is said once.
std::optional<Doubt> doubt_of_readings(const Figure& figure) {
  for (const Doubt& doubt : figure.doubts) {
    if (figure.value && (doubt.kind == Doubt::Kind::gaps || doubt.kind == Doubt::Kind::frozen))
      return doubt;
  }
  return std::nullopt;
}

}  // namespace

std::string caveats_json(const analysis::Summary& summary) {
  Facts facts;
  if (!summary.complete) facts.emplace_back("Unfinished", outcome_of(summary).sentence);
  for (const Facts& more : {headlines_of(summary), run_facts(summary)})
    facts.insert(facts.end(), more.begin(), more.end());
  std::vector<std::vector<std::string>> unsure(std::min(summary.gpus.size(), kMostNotebookRows));
  for (size_t gpu = 0; gpu < unsure.size(); ++gpu) {
    for (const char* name : kNotebookFigures) {
      const auto doubt =
          doubt_of_readings(analysis::figure_of(summary, fmt::format("gpus.{}.{}", gpu, name)));
      if (!doubt) continue;
      if (unsure[gpu].empty()) facts.emplace_back("Unsure", printable(doubt->text));
      unsure[gpu].emplace_back(name);
    }
  }
  for (const auto& notes : {marks_notes(summary), caveats(summary)}) {
    for (const std::string& note : notes) facts.emplace_back("Note", printable(note));
  }
  OrderedJson pairs = OrderedJson::array();
  for (const auto& [label, text] : facts) pairs.push_back(OrderedJson::array({label, text}));
  return compact_json({{"facts", std::move(pairs)}, {"unsure", unsure}});
}

}  // namespace gputape::views

#include "views/text/verdict_text.hpp"

#include <fmt/format.h>

#include <tuple>

#include "base/text.hpp"
#include "base/units.hpp"
#include "views/text/stacks_text.hpp"

namespace gputape::views {
namespace {

constexpr size_t kMostListed = 3;

std::string paragraph(const std::string& text, const TextStyle& style) {
  return text.empty() ? "" : wrap("  " + printable(text), style.columns, 2) + "\n";
}

std::string advice_lines(const std::string& advice, const TextStyle& style) {
  return advice.empty() ? "" : wrap("  -> " + printable(advice), style.columns, 5) + "\n";
}

std::string listed(std::vector<std::string> parts, std::string_view separator) {
  if (parts.size() > kMostListed + 1) {
    parts[kMostListed] = fmt::format("{} more", parts.size() - kMostListed);
    parts.resize(kMostListed + 1);
  }
  return join(parts, separator);
}

std::string others_text(const analysis::LastMinute& gpu) {
  if (!gpu.others) return "unknown";
  std::vector<std::string> parts;
  for (const analysis::Neighbour& process : *gpu.others) {
    parts.push_back(fmt::format(
        "{}pid {}{}{}", process.name.empty() ? "" : fit_width(printable(process.name), 20) + " ",
        process.pid, process.user.empty() ? "" : " of " + fit_width(printable(process.user), 20),
        process.memory_mib ? " with " + format_mib(static_cast<double>(*process.memory_mib)) : ""));
  }
  return parts.empty() ? "nobody" : listed(parts, ", ");
}

std::string memory_text(const analysis::LastMinute& gpu) {
  if (!gpu.memory_used_mib)
    return gpu.job_memory_mib ? "the job held " + format_mib(*gpu.job_memory_mib) : "unknown";
  std::string text = gpu.memory_total_mib ? grouped_digits(*gpu.memory_used_mib) + " of " +
                                                format_mib(*gpu.memory_total_mib)
                                          : format_mib(*gpu.memory_used_mib);
  text += " in use";
  if (gpu.job_memory_mib) text += ", the job's " + format_mib(*gpu.job_memory_mib);
  return text;
}

std::string place_text(const analysis::PostMortem& found) {
  std::vector<std::string> parts;
  if (const auto& step = found.last_step) {
    parts.push_back(fmt::format(
        "step {}{}, begun {} before the end{}", step->number,
        step->rank ? fmt::format(" of rank {}", *step->rank) : "",
        format_duration(to_seconds(std::max<Millis>(0, found.time_ms - step->begin_ms))),
        step->is_open ? " and unfinished" : " and finished"));
  }
  std::vector<std::string> spans;
  spans.reserve(found.spans.size());
  for (const analysis::LastSpan& span : found.spans)
    spans.push_back(fmt::format("{}:{}", fit_width(printable(span.name), 20), span.nth));
  if (!spans.empty()) parts.push_back("span " + listed(spans, " > "));
  return join(parts, "; ");
}

// The one at fault, or else the fullest where the job failed; --json has them all.
const analysis::LastMinute* shown_gpu(const analysis::Summary& summary,
                                      const analysis::PostMortem& found) {
  const auto interest = [&](const analysis::LastMinute& of) {
    const auto& at_fault = found.at_fault.gpus;
    return std::tuple(std::count(at_fault.begin(), at_fault.end(), of.gpu),
                      summary.gpus[of.gpu].host == found.host, of.memory_used_mib);
  };
  const auto gpu = std::max_element(found.gpus.begin(), found.gpus.end(),
                                    [&](auto& a, auto& b) { return interest(a) < interest(b); });
  if (gpu == found.gpus.end()) return nullptr;
  return summary.gpus[gpu->gpu].counts_in_total() || !found.at_fault.gpus.empty() ? &*gpu : nullptr;
}

std::vector<std::pair<std::string, std::string>> facts_of(const analysis::Summary& summary,
                                                          const analysis::PostMortem& found) {
  std::vector<std::pair<std::string, std::string>> facts{
      {"Error", printable(found.error)},
      {"First on", summary.nodes.size() > 1 ? analysis::short_host(found.host) : ""},
      {"Last in", place_text(found)}};
  const auto end_ms = found.cause == "hang" ? std::nullopt : std::optional(found.time_ms);
  for (auto& fact : stack_group_facts(found.stacks, end_ms)) facts.push_back(std::move(fact));
  const analysis::LastMinute* gpu = shown_gpu(summary, found);
  if (gpu != nullptr) {
    const std::string on = summary.gpus.size() > 1 ? " on GPU " + summary.gpus[gpu->gpu].label : "";
    const bool is_any = found.at_fault.gpus.empty() && found.gpus.size() > 1;
    std::vector<std::string> means;
    if (gpu->utilization_pct)
      means.push_back(fmt::format("{:.0f}% utilization", *gpu->utilization_pct));
    if (gpu->power_w) means.push_back(fmt::format("{:.0f} W", *gpu->power_w));
    if (!means.empty())
      facts.emplace_back("Last minute", join(means, ", ") + on + (is_any ? ", the fullest" : ""));
    facts.emplace_back("GPU memory", memory_text(*gpu) + on);
    facts.emplace_back("Also on it", others_text(*gpu));
  }
  if (found.rss_mib > 0 &&
      (gpu != nullptr || found.cause != "unknown" || found.time_ms >= 10'000)) {
    facts.emplace_back(
        "Host memory",
        format_mib(*found.rss_mib) + (found.memory_limit_mib
                                          ? ", of a limit of " + format_mib(*found.memory_limit_mib)
                                          : ""));
  }
  std::vector<std::string> errors;
  for (const Event& event : found.gpu_errors) {
    const std::string text = printable(event.message);
    if (!contains(found.message, event.message) &&
        std::find(errors.begin(), errors.end(), text) == errors.end()) {
      errors.push_back(text);
    }
  }
  facts.emplace_back("GPU errors", listed(errors, "; "));
  return facts;
}

}  // namespace

std::string stake_of(const analysis::Finding& finding) {
  if (finding.severity == analysis::Severity::hint) return "(a hint)";
  if (!finding.at_stake_gpu_s) return "";
  return fmt::format("({} of GPU time at stake)", format_duration(*finding.at_stake_gpu_s));
}

Facts post_mortem_facts(const analysis::Summary& summary) {
  if (!summary.verdict.post_mortem) return {};
  Facts facts = facts_of(summary, *summary.verdict.post_mortem);
  std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
  return facts;
}

std::string unchecked_text(const analysis::Summary& summary) {
  if (!summary.verdict.is_judged || summary.gpus.empty()) return "";
  std::vector<std::pair<std::string, std::vector<std::string>>> by_reason;
  for (const auto& [kind, reason] : summary.verdict.unchecked) {
    if (by_reason.empty() || by_reason.back().first != reason) by_reason.push_back({reason, {}});
    by_reason.back().second.emplace_back(kind);
  }
  std::vector<std::string> parts;
  parts.reserve(by_reason.size());
  for (const auto& [reason, kinds] : by_reason)
    parts.push_back(join(kinds, ", ") + " (" + reason + ")");
  return parts.empty() ? "" : "Not checked: " + join(parts, "; ") + ".";
}

std::string findings_text(const analysis::Summary& summary, const TextStyle& style) {
  std::string lines;
  for (const analysis::Finding& finding : summary.verdict.findings) {
    const std::string kind = style.bold(std::string(finding.kind));
    const std::string stake = stake_of(finding);
    const std::string aside = (stake.empty() ? "" : style.dim(" " + stake)) + "\n";
    if (finding.severity == analysis::Severity::hint) {
      lines += kind + aside + paragraph(finding.message + " " + finding.advice, style);
    } else {
      lines += style.notable(kind) + aside + paragraph(finding.message, style) +
               advice_lines(finding.advice, style);
    }
    // A post-mortem has the stacks of the hang that ended the job.
    if (!summary.verdict.post_mortem || summary.verdict.post_mortem->cause != "hang")
      lines += labelled(stack_group_facts(finding.stacks), style);
  }
  if (const std::string unchecked = unchecked_text(summary); !unchecked.empty())
    lines += style.dim(wrap(unchecked, style.columns, 2)) + "\n";
  return lines.empty() ? "" : "\n" + lines;
}

std::string post_mortem_text(const analysis::Summary& summary, const TextStyle& style) {
  if (!summary.verdict.post_mortem) return "";
  const analysis::PostMortem& found = *summary.verdict.post_mortem;
  return "\n" + style.bad(style.bold("Post-mortem")) + "\n" + paragraph(found.message, style) +
         advice_lines(found.advice, style) + labelled(post_mortem_facts(summary), style);
}

}  // namespace gputape::views

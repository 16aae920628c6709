#include "analysis/gates/sweep.hpp"

#include <filesystem>

#include "analysis/figures/figure.hpp"
#include "base/text.hpp"

namespace gputape::analysis {
namespace {

std::string outcome_word(const Summary& summary, const JobSummary& of) {
  if (of.job.was_detached()) return "detached";
  switch (of.job_end) {
    case JobEnd::succeeded:
      return of.job.exit_code ? "succeeded" : "recorded";
    case JobEnd::unfinished:
      return summary.may_be_cut_off ? "cut_off" : "running";
    case JobEnd::stopped:
      return "stopped";
    case JobEnd::failed:
      return "failed";
    default:
      return "unknown";
  }
}

using Phrase = std::vector<std::string>;

// An option goes with its values, so that "--lr 0.1" and "--decay 0.1" have nothing in common.
// Those that a command repeats are numbered.
std::vector<std::pair<Phrase, int>> arguments_of(const Phrase& command) {
  const auto is_number = [](const std::string& word) {
    return parse_number<double>(word).has_value();
  };
  const auto is_option = [&](const std::string& word) {
    return word.starts_with('-') && !is_number(word);
  };
  std::vector<std::pair<Phrase, int>> arguments;
  for (const std::string& word : command) {
    const Phrase* open = arguments.empty() ? nullptr : &arguments.back().first;
    const bool is_value = open != nullptr && is_option(open->front()) &&
                          !contains(open->front(), "=") && !is_option(word) &&
                          !word.ends_with(".py") &&
                          (open->size() == 1 ? !contains(word, "=") : is_number(word));
    (is_value ? arguments.back() : arguments.emplace_back()).first.push_back(word);
  }
  std::map<Phrase, int> repeats;
  for (auto& [words, nth] : arguments) nth = repeats[words]++;
  return arguments;
}

}  // namespace

std::string short_tape_name(const std::string& path) {
  constexpr std::string_view kTime = "00000000-000000-";
  const std::string stem = std::filesystem::path(path).stem();
  const bool has_time = stem.size() > kTime.size() && stem[kTime.size() - 1] == '-' &&
                        stem.find_first_not_of("0123456789-") >= kTime.size();
  return has_time ? stem.substr(kTime.size()) : stem;
}

std::string ListedRun::title() const {
  return digest.labels.name.empty() ? short_tape_name(path) : digest.labels.name;
}

const RunDigest::Figure* ListedRun::figure(const std::string& name) const {
  const auto found = digest.figures.find(name);
  return found == digest.figures.end() ? nullptr : &found->second;
}

bool is_in_digest(const std::string& figure) {
  return std::count(kDigestFigures.begin(), kDigestFigures.end(), figure) > 0 ||
         figure.starts_with("counts.");
}

RunDigest digest_of(const Summary& summary, const std::string& also) {
  const JobSummary& outer = outer_job(summary);
  const JobSummary& telling = telling_job(summary);
  const Verdict& verdict = summary.verdict;
  RunDigest digest{labels_of(summary),
                   outer.job.command,
                   outer.job.directory,
                   outer.job.git_commit,
                   outer.host,
                   outcome_word(summary, telling),
                   verdict.post_mortem ? std::string(verdict.post_mortem->cause) : "",
                   verdict.findings.empty() ? "" : std::string(verdict.findings.front().kind),
                   telling.job.exit_code,
                   telling.job.signal,
                   summary.started_unix_ms,
                   summary.simulated,
                   {}};
  Phrase names(kDigestFigures.begin(), kDigestFigures.end());
  for (const CountSummary& count : summary.counts) {
    for (const char* part : {".total", ".per_s", ".energy_j_each"})
      names.push_back("counts." + count.name + part);
  }
  if (!also.empty()) names.push_back(also);
  const bool is_shared = std::any_of(summary.gpus.begin(), summary.gpus.end(), [](auto& gpu) {
    return gpu.is_shared && gpu.counts_in_total();
  });
  for (const std::string& name : names) {
    const Figure figure = figure_of(summary, name);
    // A run must not win by its neighbours' work.
    const bool is_mixed =
        is_shared &&
        (name == "energy_j" || name.starts_with("utilization_pct.") || name.starts_with("wasted."));
    if (figure.value)
      digest.figures[name] = {*figure.value, figure.is_estimate(),
                              is_mixed || !figure.doubts.empty()};
  }
  return digest;
}

std::string throughput_figure(const std::vector<ListedRun>& runs) {
  std::map<std::string, size_t> uses;
  for (const ListedRun& run : runs) {
    for (const auto& [name, figure] : run.digest.figures) {
      if (name.ends_with(".per_s")) ++uses[name];
    }
  }
  // A step does more work in a run with a larger batch.
  const auto merit = [](const auto& of) {
    return std::tuple(of.first != "steps.per_s", of.second, of.first == "counts.tokens.per_s",
                      of.first == "counts.samples.per_s");
  };
  const auto best = std::max_element(
      uses.begin(), uses.end(), [&](const auto& a, const auto& b) { return merit(a) < merit(b); });
  if (best == uses.end()) return "";
  const bool is_rare = uses.contains("steps.per_s") && 2 * best->second < uses.at("steps.per_s");
  return is_rare ? "steps.per_s" : best->first;
}

size_t rank_runs(std::vector<ListedRun>& runs, const std::string& figure, bool is_reversed) {
  const bool is_more_first = is_more_better(figure) != is_reversed;
  const auto order = [&](const ListedRun& run) {
    const RunDigest::Figure* of = run.figure(figure);
    if (of == nullptr) return std::pair(2, 0.0);
    const bool is_whole = run.digest.outcome == "succeeded" || run.digest.outcome == "recorded";
    return std::pair(is_whole && !of->is_doubtful ? 0 : 1, is_more_first ? -of->value : of->value);
  };
  std::stable_sort(runs.begin(), runs.end(),
                   [&](const ListedRun& a, const ListedRun& b) { return order(a) < order(b); });
  return static_cast<size_t>(std::count_if(
      runs.begin(), runs.end(), [&](const ListedRun& run) { return order(run).first == 0; }));
}

Differences differences_among(const std::vector<ListedRun>& runs) {
  std::map<std::pair<Phrase, int>, size_t> uses;
  std::map<std::pair<std::string, std::string>, size_t> tag_uses;
  for (const ListedRun& run : runs) {
    for (auto& argument : arguments_of(run.digest.command)) ++uses[std::move(argument)];
    for (const auto& tag : run.digest.labels.tags) ++tag_uses[tag];
  }
  Differences found;
  found.has_commits = std::any_of(runs.begin(), runs.end(), [&](const ListedRun& run) {
    return run.digest.git_commit != runs.front().digest.git_commit;
  });
  for (const auto& [tag, count] : tag_uses) {
    if (count < runs.size()) found.tags.insert(tag.first);
  }
  for (const ListedRun& run : runs) {
    Phrase& own = found.arguments.emplace_back();
    for (const auto& argument : arguments_of(run.digest.command)) {
      const bool is_common = uses.at(argument) == runs.size();
      if (is_common && &run != &runs.front()) continue;
      Phrase& words = is_common ? found.common : own;
      words.insert(words.end(), argument.first.begin(), argument.first.end());
    }
  }
  return found;
}

}  // namespace gputape::analysis

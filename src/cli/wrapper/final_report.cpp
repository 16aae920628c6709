#include "cli/wrapper/final_report.hpp"

#include "analysis/gates/sweep.hpp"
#include "analysis/summarize.hpp"
#include "analysis/summary/cost.hpp"
#include "api/inputs/inputs.hpp"
#include "base/signals.hpp"
#include "base/text.hpp"
#include "os/files/tell.hpp"
#include "tape/digest.hpp"
#include "views/text/summary_text.hpp"

namespace gputape::cli {
namespace {

std::string whereabouts(const std::string& path, const analysis::TapeSet& tapes) {
  std::string line = "Tape: " + printable(path);
  const auto& job = tapes.facts(0).job;
  if (!job || !placement_of(*job).is_one_of_several()) return line;
  const std::string folder = std::filesystem::path(path).parent_path();
  return line + "\nThe whole job: " +
         printable(shell_words({"gputape", "report", folder.empty() ? "." : folder}));
}

// The tape does not have it.
std::string late_ending(const link::JobOutcome& outcome) {
  const std::string lead = "The job outlived its recorder, and ";
  if (outcome.signal) return lead + "was killed by " + signal_name(*outcome.signal) + ".\n";
  if (outcome.exit_code)
    return lead + "exited with code " + std::to_string(*outcome.exit_code) + ".\n";
  return "";
}

bool write_report(const std::string& path, const RunSettings& settings,
                  const link::JobOutcome& outcome, const ToldWarnings& told) {
  analysis::TapeSet tapes = api::set_of(tape::TapeReader(path));
  analysis::Summary summary = analysis::summarize(tapes, {}, views::kSparklineBuckets);
  summary.cost = analysis::cost_of(summary, settings.rates);
  if (!settings.quiet) {
    auto all_events = summary.events;
    std::erase_if(summary.events, [&](const analysis::EventSummary& of) {
      // What befell a GPU may have been told days ago, and belongs beside its figures.
      return of.event.source == kHost && told.has(of.event.message);
    });
    const views::TextStyle style = views::TextStyle::of(os::kStandardError);
    os::write_all(os::kStandardError, "\n" + views::summary_text(summary, style) +
                                          (summary.complete ? "" : late_ending(outcome)) +
                                          style.dim(whereabouts(path, tapes)) + "\n");
    summary.events = std::move(all_events);
  }
  // One rank's tape is not its run.
  if (const auto& job = tapes.facts(0).job; job && !placement_of(*job).is_one_of_several())
    tape::append_digest(path, tapes.facts(0).header.id, analysis::digest_of(summary));
  return settings.outputs.write(tapes, summary);
}

}  // namespace

void ToldWarnings::tell(const std::string& text) {
  // A later hang can read just as an earlier one did.
  if (!text.empty() && (told_.insert(text).second || text.starts_with("hang: "))) os::tell(text);
}

bool ToldWarnings::has(const std::string& message) const {
  const auto told = told_.lower_bound(message);
  return told != told_.end() && told->starts_with(message);
}

bool report_on(const std::string& path, bool is_readable, RunSettings settings,
               const link::JobOutcome& outcome, const ToldWarnings& told) try {
  if (!is_readable)
    os::tell("no summary, as the disk or the recorder does not answer; try `gputape report` later");
  if (!is_readable || path.empty()) return false;
  // The tape, or a file that the job wrote, may have the name of an output by now.
  for (const std::string& reason : settings.outputs.drop_impossible({path})) os::tell(reason);
  return write_report(path, settings, outcome, told);
} catch (const std::exception& error) {
  os::tell(std::string("no summary: ") + error.what());
  return false;
}

}  // namespace gputape::cli

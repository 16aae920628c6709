#include <fmt/format.h>

#include <cmath>

#include "analysis/diagnosis/diagnosis.hpp"
#include "analysis/diagnosis/rules/rules.hpp"
#include "analysis/diagnosis/signs/recovery.hpp"
#include "analysis/tapes/hang_state.hpp"
#include "api/inputs/inputs.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "os/files/output_file.hpp"
#include "os/process/self.hpp"

namespace gputape::cli {
namespace {

TimeRange time_of_hang(const analysis::Finding& hang) {
  const double start_s = number_in(hang, "start_s").value_or(0);
  const double end_s = start_s + number_in(hang, "duration_s").value_or(0);
  return {std::llround(start_s * 1000), std::llround(end_s * 1000)};
}

// No report follows a warning to say where the tape is.
std::string naming_tape(std::string advice, const std::string& path) {
  constexpr std::string_view kPlaceholder = "TAPE`";
  if (const size_t at = advice.find(kPlaceholder); at != std::string::npos)
    advice.replace(at, kPlaceholder.size() - 1, printable(shell_words({path})));
  return advice;
}

void print_alert(const analysis::Finding& finding, TimeRange when) {
  os::write_output("-", fmt::format("{1}{0}{2}{0}{3}{0}{4}{0}{5}{0}", '\0', finding.kind,
                                    finding.message, finding.advice, when.from_ms, when.to_ms));
}

}  // namespace

int alerts(Arguments arguments) {
  os::close_descriptors(os::kStandardError + 1);
  os::end_with_parent();
  os::name_process("gputape-alerts");
  const auto number = [&](size_t i) {
    return i < arguments.size() ? parse_number<Millis>(arguments[i]) : std::nullopt;
  };
  if (!number(1)) throw UsageError("this command is for the recorder's own use");
  analysis::TapeSet tapes = api::set_of(tape::TapeReader(arguments[0], 0));
  // A job that is being stopped stirs, and does not go on.
  if (analysis::hang_stop_of(tapes.facts(0)) != nullptr) return 0;
  tapes.note_running(0);
  const Millis end_ms = tapes.span().to_ms;
  bool is_hung = false;
  for (analysis::Finding& finding :
       analysis::urgent_findings(tapes, {end_ms - *number(1), end_ms})) {
    // A hang may end the job, so it is never a mere hint.
    if (finding.severity != analysis::Severity::trouble) continue;
    const bool is_hang = finding.kind == "hang";
    const TimeRange when = is_hang ? time_of_hang(finding) : TimeRange{0, 0};
    // One that has just passed must not end the job.
    if (is_hang && analysis::has_gone_on(tapes, when)) continue;
    is_hung |= is_hang;
    finding.advice = naming_tape(std::move(finding.advice), arguments[0]);
    print_alert(finding, when);
  }
  if (!is_hung && number(2) && number(3) &&
      analysis::has_gone_on(tapes, {*number(2), *number(3)})) {
    analysis::Finding over;
    over.kind = "hang_over";
    print_alert(over, {0, 0});
  }
  return 0;
}

}  // namespace gputape::cli

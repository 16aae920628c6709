#include <fmt/format.h>

#include "analysis/diagnosis/diagnosis.hpp"
#include "api/inputs/inputs.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "os/files/output_file.hpp"
#include "os/process/self.hpp"

namespace gputape::cli {

int alerts(Arguments arguments) {
  os::close_descriptors(os::kStandardError + 1);
  os::end_with_parent();
  os::name_process("gputape-alerts");
  const auto back_ms = arguments.size() == 2 ? parse_number<Millis>(arguments[1]) : std::nullopt;
  if (!back_ms) throw UsageError("this command is for the recorder's own use");
  analysis::TapeSet tapes = api::set_of(tape::TapeReader(arguments[0], 0));
  tapes.note_running(0);
  const Millis end_ms = tapes.span().to_ms;
  for (const analysis::Finding& finding :
       analysis::urgent_findings(tapes, {end_ms - *back_ms, end_ms}))
    os::write_output("-", fmt::format("{1}{0}{2}{0}{3}{0}", '\0', finding.kind, finding.message,
                                      finding.advice));
  return 0;
}

}  // namespace gputape::cli

#include <fmt/format.h>

#include "analysis/diagnosis/diagnosis.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "library/inputs.hpp"
#include "os/files/output_file.hpp"
#include "os/process/self.hpp"

namespace gputape::cli {

int alerts(Arguments arguments) {
  close_descriptors(kStandardError + 1);
  end_with_parent();
  name_process("gputape-alerts");
  const auto back_ms = arguments.size() == 2 ? parse_number<Millis>(arguments[1]) : std::nullopt;
  if (!back_ms) throw UsageError("this command is for the recorder's own use");
  TapeSet tapes = set_of(TapeReader(arguments[0], 0));
  tapes.note_running(0);
  const Millis end_ms = tapes.span().to_ms;
  for (const Finding& finding : urgent_findings(tapes, {end_ms - *back_ms, end_ms}))
    write_output("-", fmt::format("{1}{0}{2}{0}{3}{0}", '\0', finding.kind, finding.message,
                                  finding.advice));
  return 0;
}

}  // namespace gputape::cli

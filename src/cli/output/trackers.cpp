#include "cli/output/trackers.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/output/helper.hpp"
#include "os/files/tell.hpp"
#include "os/process/subprocess.hpp"
#include "views/export/tracker_run.hpp"

namespace gputape::cli {

bool is_tracker(std::string_view format) {
  return format == "tensorboard" || format == "mlflow" || format == "wandb";
}

void export_to_tracker(const std::string& tracker, const std::optional<std::string>& place,
                       analysis::TapeSet& tapes, TimeRange range) {
  const std::string helper = find_helper("gputape-tracker");
  const os::ProgramResult result =
      os::run_program({helper, tracker, place.value_or("")}, views::tracker_run_json(tapes, range));
  if (!result.succeeded)
    throw Error("cannot export to " + tracker + ": " + os::last_line(result.errors));
  os::tell(os::last_line(result.output));
}

}  // namespace gputape::cli

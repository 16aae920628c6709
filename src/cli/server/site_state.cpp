#include "cli/server/site_state.hpp"

#include "base/text.hpp"
#include "views/page/table_json.hpp"

namespace gputape::cli {
namespace {

std::string_view status_name(api::Watch::Status status) {
  using Status = api::Watch::Status;
  return status == Status::waiting ? "waiting"
         : status == Status::live  ? "live"
         : status == Status::ended ? "ended"
                                   : "stale";
}

}  // namespace

std::string state_json(const api::Watch& watch, bool ends_with_job) {
  const api::Watch::Status status = watch.status();
  const std::string trouble =
      status == api::Watch::Status::silent
          ? "Nothing has been recorded since " +
                os::local_time(watch.span().to_ms, "%b %d %H:%M:%S %Z") +
                ". The recorder is stopped or was killed, or its disk or driver does not answer."
          : "";
  return views::compact_json({{"status", status_name(status)},
                              {"notice", printable(watch.notice())},
                              {"trouble", trouble},
                              {"began_ms", watch.span().from_ms},
                              {"time", os::local_time(os::unix_now_ms(), "%H:%M:%S %Z")},
                              {"ends_with_job", ends_with_job}});
}

}  // namespace gputape::cli

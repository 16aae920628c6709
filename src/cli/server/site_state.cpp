#include "cli/server/site_state.hpp"

#include <fmt/format.h>

#include "api/live_charts.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "views/page/table_json.hpp"

namespace gputape::cli {

std::string state_json(const api::Watch& watch, bool ends_with_job) {
  const api::Watch::Status status = watch.status();
  return views::compact_json(
      {{"status", api::status_name(status)},
       {"notice", printable(watch.notice())},
       {"trouble", status == api::Watch::Status::silent ? api::silence_text(watch) : ""},
       {"began_ms", watch.span().from_ms},
       {"time", os::local_time(os::unix_now_ms(), "%H:%M:%S %Z")},
       {"ends_with_job", ends_with_job}});
}

std::string ending_json(analysis::TapeSet& tapes, const analysis::Summary& summary) {
  const std::string trouble =
      summary.complete
          ? ""
          : fmt::format("The recording was cut off after {}, so these figures are partial.",
                        format_duration(to_seconds(summary.length_ms)));
  return fmt::format(R"({{"trouble":{},"whole":{}}})", views::compact_json(trouble),
                     views::whole_json(tapes, summary));
}

}  // namespace gputape::cli

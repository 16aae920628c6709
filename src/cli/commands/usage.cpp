#include "views/reports/usage.hpp"

#include "api/inputs/histories.hpp"
#include "base/error.hpp"
#include "cli/commands/commands.hpp"
#include "cli/options/list_options.hpp"
#include "cli/options/range_options.hpp"
#include "os/files/tell.hpp"
#include "os/system/clock.hpp"

namespace gputape::cli {

int usage(Arguments arguments) {
  Options options("usage [OPTIONS] [TAPE|FOLDER...]",
                  "Show each user's GPU hours, hours held idle, energy and peak memory, from what "
                  "`record` has kept of any number of hosts. The folders directly below a FOLDER "
                  "are read too; the default is ./gputape-runs (or $GPUTAPE_DIR).");
  const ListOptions list(options);
  RangeOptions part;
  part.add_to(options);
  options.parse(arguments);
  list.check();
  part.check();

  analysis::TapeSet tapes = api::open_histories(list.paths());
  TimeRange range = part.within(tapes);
  if (const auto since_ms = list.since_unix_ms())
    range.from_ms = std::max(range.from_ms, *since_ms - tapes.started_unix_ms());
  const auto found = analysis::usage_in(tapes, range);
  if (!found) {
    throw Error("nothing was recorded in that time: the history ends at " +
                os::local_time(tapes.started_unix_ms() + tapes.span().to_ms, "%Y-%m-%d %H:%M"));
  }
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    for (const Event& event : tapes.facts(tape).events) {
      if (event.kind == "damaged") os::tell(event.message + ", so some hours may be missing");
    }
  }
  list.write(
      [&](auto& write) {
        write(views::usage_text(*found, tapes, views::TextStyle::of(os::kStandardOutput)));
      },
      [&](auto& write) { write(views::usage_json(*found)); },
      [&](auto& write) { write(views::usage_csv(*found)); });
  return 0;
}

}  // namespace gputape::cli

#include "cli/wrapper/own_jobs.hpp"

#include <fmt/format.h>

#include "analysis/series/process_history.hpp"
#include "api/inputs/snapshot.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "os/files/tell.hpp"
#include "os/process/machine.hpp"
#include "os/process/proc.hpp"
#include "sources/host/job_root.hpp"
#include "sources/host/target.hpp"
#include "views/text/phrases.hpp"
#include "views/text/terminal.hpp"

namespace gputape::cli {
namespace {

struct OwnJob {
  std::set<std::string> gpus;
  std::optional<std::int64_t> memory_mib;
};

void list_jobs(const std::map<pid_t, OwnJob>& jobs) {
  const auto style = views::TextStyle::of(os::kStandardError);
  views::Table table({{"PID", true}, {"GPUs"}, {"MiB", true}, {"Age", true}, {"Command"}});
  for (const auto& [pid, job] : jobs) {
    const auto stat = os::read_stat(pid);
    analysis::ProcessUse use;
    use.info.command = sources::command_of_process(pid);
    table.add({std::to_string(pid), join({job.gpus.begin(), job.gpus.end()}, ","),
               job.memory_mib ? grouped_digits(static_cast<double>(*job.memory_mib)) : "-",
               stat ? format_duration(to_seconds(os::age_ms(stat->start_ticks))) : "-",
               views::command_of(use, style.columns_left(38))});
  }
  os::write_all(os::kStandardError, table.text(style));
}

}  // namespace

int only_own_job() {
  analysis::TapeSet tapes = api::snapshot("all", [] {});
  const tape::TapeFacts& facts = tapes.facts(0);
  std::map<pid_t, OwnJob> jobs;
  bool has_strangers = false;
  for (const auto& [source, uses] : analysis::latest_processes(tapes.reader(0))) {
    for (const analysis::ProcessUse& use : uses) {
      has_strangers |= use.info.uid == kUnknownUser;
      const auto pid = os::process_of(static_cast<pid_t>(use.process.pid));
      if (!pid || use.info.uid != os::own_user() || !use.process.computes) continue;
      OwnJob& job = jobs[sources::job_root_of(*pid)];
      job.gpus.insert(facts.label_of(facts.devices.at(source)));
      if (use.process.memory_mib)
        job.memory_mib = job.memory_mib.value_or(0) + *use.process.memory_mib;
    }
  }
  if (jobs.empty()) {
    for (const Event& event : facts.events) os::tell(event.message);
    throw Error(has_strangers ? "none of the processes on the GPUs is known to be yours, as "
                                "happens in a container; name your job's PID"
                              : "you have no process on a GPU; to record another, name its PID");
  }
  list_jobs(jobs);
  if (jobs.size() > 1) {
    throw UsageError(
        fmt::format("you have {} jobs on the GPUs; name one, as in `gputape attach {}`",
                    jobs.size(), jobs.begin()->first));
  }
  return jobs.begin()->first;
}

}  // namespace gputape::cli

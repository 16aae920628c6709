#include "analysis/diagnosis/signs/host_load.hpp"

#include <fmt/format.h>

namespace gputape::analysis {

bool HostLoad::is_starved(double share) const {
  return cores && !uses_all_cores() && wanted_cores >= std::max(share / 2, *cores / 2);
}

std::string HostLoad::cores_text() const {
  return fmt::format("kept {:.1f} {}cores busy", *cores,
                     cpus ? fmt::format("of its {:g} ", *cpus) : "");
}

void HostLoad::add_evidence(Finding& finding) const {
  finding.evidence.insert(finding.evidence.end(), {{"cpu_cores", cores},
                                                   {"cpu_cores_allowed", cpus},
                                                   {"cpu_cores_denied", wanted_cores},
                                                   {"read_mib_per_s", read_mib_per_s},
                                                   {"disk_read_mib_per_s", disk_mib_per_s},
                                                   {"write_mib_per_s", write_mib_per_s}});
}

HostLoad host_load_in(const DiagnosisInput& run, const Periods& when) {
  const auto rate = [&](Metric metric) { return run.timeline.job_rate(metric, when); };
  HostLoad load{rate(Metric::job_cpu_s),         {},
                rate(Metric::job_cpu_wait_s),    rate(Metric::job_read_mib),
                rate(Metric::job_disk_read_mib), rate(Metric::job_write_mib)};
  // Whether the ranks of one host share their cores is not known.
  if (run.timeline.jobs.size() == 1)
    load.cpus = run.tapes.facts(run.timeline.jobs[0].tape).job->cpus;
  return load;
}

}  // namespace gputape::analysis

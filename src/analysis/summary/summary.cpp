#include "analysis/summary/summary.hpp"

namespace gputape::analysis {

const JobSummary& outer_job(const Summary& summary) {
  const auto& jobs = summary.jobs;
  const auto outer = std::find_if(jobs.begin(), jobs.end(), [](auto& of) { return !of.is_nested; });
  return outer != jobs.end() ? *outer : jobs.front();
}

const JobSummary& telling_job(const Summary& summary) {
  const auto& jobs = summary.jobs;
  if (summary.run.first_failure) return jobs[*summary.run.first_failure];
  for (const JobEnd job_end : {JobEnd::unfinished, JobEnd::unknown, JobEnd::succeeded}) {
    const auto found =
        std::find_if(jobs.begin(), jobs.end(), [&](auto& of) { return of.job_end == job_end; });
    if (found != jobs.end()) return *found;
  }
  return jobs.back();
}

bool is_attached(const Summary& summary) {
  return !summary.jobs.empty() && outer_job(summary).job.attached_after_s;
}

const RunLabels& labels_of(const Summary& summary) {
  static const RunLabels kNone;
  if (summary.jobs.empty()) return kNone;
  const RunLabels& labels = outer_job(summary).job.labels;
  const auto is_alike = [&](const JobSummary& of) { return of.job.labels == labels; };
  const bool is_one =
      summary.run.count <= 1 || std::all_of(summary.jobs.begin(), summary.jobs.end(), is_alike);
  return is_one ? labels : kNone;
}

std::optional<Millis> kept_interval_ms(const Summary& summary) {
  Millis longest_ms = 0;
  for (const GpuSummary& gpu : summary.gpus)
    longest_ms = std::max(longest_ms, gpu.kept_interval_ms);
  return longest_ms > 0 ? std::optional(longest_ms) : std::nullopt;
}

CallCost total_cost(const Overhead& overhead) {
  CallCost total;
  for (const auto& [name, cost] : overhead.calls) {
    total.count += cost.count;
    total.total_s += cost.total_s;
    total.longest_s = std::max(total.longest_s, cost.longest_s);
  }
  return total;
}

}  // namespace gputape::analysis

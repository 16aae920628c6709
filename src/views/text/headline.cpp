#include "views/text/headline.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "analysis/figures/figure.hpp"
#include "base/signals.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "os/system/clock.hpp"
#include "views/text/phrases.hpp"

namespace gputape::views {
namespace {

using Gpus = std::vector<const analysis::GpuSummary*>;

std::string labels_text(const RunLabels& labels) {
  std::vector<std::string> parts;
  if (!labels.name.empty()) parts.push_back(labels.name);
  for (const auto& [key, value] : labels.tags) parts.push_back(fmt::format("{}={}", key, value));
  return printable(join(parts, ", "));
}

std::string ending_of(const analysis::Summary& summary, const analysis::JobSummary& of) {
  if (of.job.signal) return "Killed by " + signal_name(*of.job.signal);
  if (of.job.exit_code) return fmt::format("Exited with code {}", *of.job.exit_code);
  if (of.job.was_detached()) return "Still running when the recording stopped,";
  if (of.job.stopped) return "Stopped recording";
  if (of.has_ended) return "Ended, with its exit code unknown,";
  return summary.may_be_cut_off ? "Still running, or cut off," : "Still running";
}

// With one task a node, the task's number would be mistaken for a rank of the training.
std::string name_of_job(const analysis::Summary& summary, const analysis::JobSummary& job) {
  const auto is_beside = [&](const analysis::JobSummary& of) {
    return of.host == job.host && of.job.rank != job.job.rank;
  };
  const bool has_hosts = summary.nodes.size() > 1;
  if (!job.job.rank || std::none_of(summary.jobs.begin(), summary.jobs.end(), is_beside))
    return has_hosts ? analysis::short_host(job.host) : "one command";
  return fmt::format("rank {}{}", *job.job.rank,
                     has_hosts ? " on " + analysis::short_host(job.host) : "");
}

// Whose ending that is, if the others' differ.
std::string whose_ending(const analysis::Summary& summary, const analysis::JobSummary& telling) {
  size_t failures = 0;
  bool are_alike = true;
  for (const analysis::JobSummary& of : summary.jobs) {
    if (of.job_end == analysis::JobEnd::restarted) continue;
    failures += analysis::is_failure(of.job_end) ? 1 : 0;
    are_alike &= ending_of(summary, of) == ending_of(summary, telling);
  }
  if (are_alike ||
      !(analysis::is_failure(telling.job_end) || analysis::is_exit_unknown(telling.job_end)))
    return "";
  return fmt::format("; that was {}{}", name_of_job(summary, telling),
                     failures > 1 ? fmt::format(", the first of {} to fail", failures) : "");
}

std::string restarts_of(const analysis::Summary& summary) {
  std::map<std::pair<std::optional<int>, std::string>, size_t> by_seat;
  size_t most = 0;
  for (const analysis::JobSummary& of : summary.jobs) {
    if (of.job_end == analysis::JobEnd::restarted)
      most = std::max(most, ++by_seat[{of.job.rank, of.job.rank ? "" : of.host}]);
  }
  return most == 0 ? "" : "; it needed " + counted(most, "restart");
}

std::string place_of(const analysis::Summary& summary) {
  std::set<std::string> hosts;
  for (const analysis::JobSummary& job : summary.jobs) hosts.insert(job.host);
  for (const analysis::GpuSummary& gpu : summary.gpus) hosts.insert(gpu.host);
  hosts.erase("");
  if (hosts.empty()) return "";
  return " on " + (hosts.size() == 1 ? printable(*hosts.begin()) : counted(hosts.size(), "host"));
}

// The first reason that any of these GPUs gives.
std::string unknown(const Gpus& gpus, Metric metric) {
  for (const analysis::GpuSummary* gpu : gpus) {
    const std::string& reason = gpu->device.missing[metric];
    if (!reason.empty()) return fmt::format("unknown ({})", printable(reason));
  }
  return "unknown";
}

std::string if_partly_read(const Gpus& gpus, const Figure& figure, std::string_view doubt) {
  if (figure.coverage == 1) return "";
  return fmt::format("; {}, as {} read for only {:.0f}% of the time", doubt,
                     gpus.size() > 1 ? "a GPU was" : "it was", 100 * figure.coverage);
}

// For a mean, which gaps make neither too high nor too low.
std::string if_unsure(const Figure& figure) {
  for (const Doubt& doubt : figure.doubts) {
    if (doubt.kind == Doubt::Kind::gaps) return "; uncertain, as " + printable(doubt.text);
  }
  return "";
}

// A cluster's sums are too long to take in as MiB.
std::string format_sum(double mib) {
  constexpr double kMibInTib = 1024.0 * 1024;
  return mib < kMibInTib ? format_mib(mib) : fmt::format("{:.1f} TiB", mib / kMibInTib);
}

std::string of_capacity(double mib, const analysis::GpuSummary& gpu) {
  const auto& capacity = gpu.metrics[Metric::memory_total_mib];
  if (!capacity) return format_mib(mib);
  return fmt::format("{} of {} ({:.0f}%)", format_mib(mib), format_mib(capacity->max),
                     100 * mib / capacity->max);
}

std::string device_memory(const analysis::Summary& summary, const Gpus& gpus) {
  const analysis::GpuSummary* fullest = nullptr;
  const auto peak = [](const analysis::GpuSummary* gpu) {
    return gpu->metrics[Metric::memory_used_mib]->max;
  };
  for (const analysis::GpuSummary* gpu : gpus) {
    if (!gpu->metrics[Metric::memory_used_mib]) continue;
    if (fullest == nullptr || peak(gpu) > peak(fullest)) fullest = gpu;
  }
  if (fullest == nullptr) return unknown(gpus, Metric::memory_used_mib);
  return of_capacity(peak(fullest), *fullest) +
         (gpus.size() > 1 ? " on GPU " + fullest->label : "") + ", all processes" +
         if_partly_read(gpus, analysis::figure_of(summary, "memory_used_mib.max"),
                        "may be too low");
}

std::string job_memory(const analysis::Summary& summary, const Gpus& gpus) {
  const Figure peak = analysis::figure_of(summary, "job_memory_peak_mib");
  if (!peak.value) return unknown(gpus, Metric::job_memory_mib);
  std::string text = of_capacity(*peak.value, *gpus.front());
  if (gpus.size() > 1) {
    double most_mib = 0;
    for (const analysis::GpuSummary* gpu : gpus)
      most_mib = std::max(most_mib, gpu->job_memory_peak_mib->value);
    text = fmt::format("{} on {} GPUs, at most {} on one", format_sum(*peak.value),
                       grouped_digits(static_cast<double>(gpus.size())), format_mib(most_mib));
  }
  if (peak.is_estimate()) text += ", an estimate from the rise in device memory";
  if (is_attached(summary)) text += ", since attaching";
  return text + if_partly_read(gpus, peak, "may be too low");
}

std::string allocator(const Gpus& gpus) {
  const analysis::GpuSummary* fullest = *std::max_element(
      gpus.begin(), gpus.end(),
      [](auto* a, auto* b) { return a->reserved_peak_mib < b->reserved_peak_mib; });
  if (!fullest->reserved_peak_mib || !fullest->allocated_peak_mib) return "";
  return fmt::format("at most {} reserved, and {} in tensors between steps{}",
                     format_mib(*fullest->reserved_peak_mib),
                     format_mib(*fullest->allocated_peak_mib),
                     gpus.size() > 1 ? ", on GPU " + fullest->label : "");
}

std::string utilization(const analysis::Summary& summary, const Gpus& gpus) {
  const auto& metrics = summary.total.metrics;
  const Metric metric = activity_metric(metrics);
  if (!metrics[metric]) return unknown(gpus, Metric::utilization_pct);
  std::string text = fmt::format("{:.0f}% mean", metrics[metric]->mean);
  if (metrics[metric]->p95) text += fmt::format(", {:.0f}% p95", *metrics[metric]->p95);
  if (metric != Metric::utilization_pct) text += " (SM activity)";
  const Figure mean = analysis::figure_of(summary, std::string(info(metric).name) + ".mean");
  text += mean.has(Doubt::Kind::frozen) ? "; unreliable, as the sensor froze" : if_unsure(mean);
  if (metric != Metric::utilization_pct) return text;
  if (std::any_of(gpus.begin(), gpus.end(),
                  [](const analysis::GpuSummary* gpu) { return gpu->is_shared; })) {
    const auto& own = metrics[Metric::job_utilization_pct];
    text += own && own->covered_s > 0 ? fmt::format("; shared, the job's own {:.0f}%", own->mean)
                                      : "; shared with other processes";
  }
  return text;
}

std::string energy(const analysis::Summary& summary, const Gpus& gpus) {
  const analysis::TotalSummary& total = summary.total;
  if (!total.energy_j) return unknown(gpus, Metric::power_w);
  std::string text = format_energy(*total.energy_j);
  double sum_w = 0;
  PowerScopes scopes;
  for (const analysis::GpuSummary* gpu : gpus) {
    sum_w += gpu->mean_power_w.value_or(NAN);
    scopes.add(gpu->label, gpu->device);
  }
  const std::string scope = scopes.text();
  if (!std::isnan(sum_w)) {
    text += fmt::format(", {:.0f} W mean{}", sum_w / static_cast<double>(gpus.size()),
                        gpus.size() > 1 && !gpus.front()->device.mig_index ? " a GPU" : "");
  }
  if (!scope.empty()) text += fmt::format(" ({})", scope);
  if (std::any_of(gpus.begin(), gpus.end(), [](auto* gpu) { return gpu->device.is_asleep(); }))
    text += "; without the GPUs that slept";
  const Figure figure = analysis::figure_of(summary, "energy_j");
  text += figure.coverage == 1 ? if_unsure(figure) : if_partly_read(gpus, figure, "too low");
  if (figure.has(Doubt::Kind::frozen)) text += "; unreliable, as the power sensor seems frozen";
  if (summary.jobs.empty()) return text;
  if (!total.job_energy_j) return text + "; the job's share is unknown";
  if (!analysis::figure_of(summary, "job_energy_j").is_estimate()) return text;
  return fmt::format("{}; the job's {}, an estimate by utilization", text,
                     format_energy(total.job_energy_j->value));
}

std::string host(const analysis::Summary& summary) {
  std::optional<double> cpu_s;
  std::optional<double> rss_mib;
  double read_mib = 0;
  double disk_mib = 0;
  double written_mib = 0;
  for (const analysis::JobSummary& of : summary.jobs) {
    if (of.is_nested) continue;
    if (of.job.cpu_s) cpu_s = cpu_s.value_or(0) + *of.job.cpu_s;
    if (of.job.rss_peak_mib) rss_mib = std::max(rss_mib.value_or(0), *of.job.rss_peak_mib);
    read_mib += of.read_mib.value_or(0);
    disk_mib += of.disk_read_mib.value_or(0);
    written_mib += of.written_mib.value_or(0);
  }
  std::vector<std::string> parts;
  if (cpu_s) parts.push_back(format_duration(*cpu_s) + " CPU");
  if (rss_mib) {
    const char* each = summary.jobs.size() == 1                      ? ""
                       : summary.jobs.size() == summary.nodes.size() ? " a node"
                                                                     : " a tape";
    parts.push_back(format_mib(*rss_mib) + " peak RAM" + each);
  }
  // Files that are mapped show only as reads from storage.
  const std::string mapped =
      disk_mib >= read_mib + 1 ? " (" + format_sum(disk_mib) + " from storage)" : "";
  if (read_mib >= 1 || !mapped.empty()) parts.push_back("read " + format_sum(read_mib) + mapped);
  if (written_mib >= 1) parts.push_back("wrote " + format_sum(written_mib));
  return parts.empty() ? "unknown" : join(parts, ", ");
}

}  // namespace

Metric activity_metric(const PerMetric<std::optional<analysis::Statistics>>& metrics) {
  return !metrics[Metric::utilization_pct] && metrics[Metric::sm_active_pct]
             ? Metric::sm_active_pct
             : Metric::utilization_pct;
}

Outcome outcome_of(const analysis::Summary& summary) {
  const auto length = [](Millis ms) { return format_duration(to_seconds(ms)); };
  const std::string began = summary.is_dated
                                ? os::local_time(summary.started_unix_ms,
                                                 is_attached(summary) ? ", attached %Y-%m-%d %H:%M"
                                                                      : ", started %Y-%m-%d %H:%M")
                                : "";
  const auto& jobs = summary.jobs;
  Outcome outcome;
  if (jobs.empty()) {
    outcome.sentence = fmt::format("{} of {}{}{}{}", length(summary.length_ms),
                                   counted(summary.gpus.size(), "GPU"), place_of(summary), began,
                                   summary.complete         ? ""
                                   : summary.may_be_cut_off ? "; still being written, or cut off"
                                                            : "; still recording");
  } else {
    const analysis::JobSummary& telling = telling_job(summary);
    outcome.is_bad = analysis::is_failure(telling.job_end);
    outcome.is_in_doubt = analysis::is_exit_unknown(telling.job_end);
    outcome.sentence = fmt::format("{} after {}{}{}", ending_of(summary, telling),
                                   length(summary.length_ms), place_of(summary), began);
    if (!summary.run.job_id.empty())
      outcome.sentence += ", as job " + fit_width(printable(summary.run.job_id), 40);
    if (jobs.size() == 1 && telling.job.rank) {
      outcome.sentence += fmt::format("; this is rank {}'s tape", *telling.job.rank);
    } else if (jobs.size() > 1) {
      outcome.sentence += whose_ending(summary, telling) + restarts_of(summary);
    }
  }
  if (!summary.span_label.empty()) {
    outcome.sentence += fmt::format(". Figures are for the {} in span {}",
                                    length(summary.duration_ms), printable(summary.span_label));
  } else if (summary.range.length_ms() < summary.length_ms) {
    outcome.sentence += fmt::format(". Figures are for {} to {}", length(summary.range.from_ms),
                                    length(summary.range.to_ms));
    const auto clock = [&](Millis ms) {
      return os::local_time(summary.started_unix_ms + ms, "%b %d %H:%M:%S");
    };
    if (summary.is_dated)
      outcome.sentence +=
          fmt::format(", or {} to {}", clock(summary.range.from_ms), clock(summary.range.to_ms));
  }
  return outcome;
}

std::vector<std::pair<std::string, std::string>> headlines_of(const analysis::Summary& summary) {
  Gpus gpus;
  for (const analysis::GpuSummary& gpu : summary.gpus) {
    if (gpu.counts_in_total()) gpus.push_back(&gpu);
  }
  std::vector<std::pair<std::string, std::string>> lines;
  if (const RunLabels& labels = labels_of(summary); labels != RunLabels())
    lines.emplace_back(labels.name.empty() ? "Tags" : "Name", labels_text(labels));
  if (!summary.jobs.empty() && summary.run.count <= 1 &&
      !outer_job(summary).job.git_commit.empty()) {
    const Job& job = outer_job(summary).job;
    lines.emplace_back("Commit", printable(job.git_commit.substr(0, 12) + ", in " + job.directory));
  }
  if (const analysis::RunSummary& run = summary.run; run.count > 1) {
    lines.emplace_back("Runs",
                       fmt::format("{} {}, which are added together", run.count,
                                   run.job_id.empty() ? "unrelated runs" : "steps of the job"));
  }
  if (!gpus.empty()) {
    lines.emplace_back("Peak memory", summary.jobs.empty() ? device_memory(summary, gpus)
                                                           : job_memory(summary, gpus));
    if (const std::string held = allocator(gpus); !held.empty())
      lines.emplace_back("Allocator", held);
    lines.emplace_back("Utilization", utilization(summary, gpus));
    if (const auto pct = summary.total.tensor_use_pct; pct >= 0.5) {
      const bool is_shared =
          std::any_of(gpus.begin(), gpus.end(), [](auto* gpu) { return gpu->is_shared; });
      lines.emplace_back("Tensor cores",
                         fmt::format("{:.0f}% of their peak, estimated from activity and clock{}",
                                     *pct, is_shared ? "; includes other processes' work" : ""));
    }
    lines.emplace_back("Energy", energy(summary, gpus));
  } else if (!summary.gpus.empty()) {
    lines.emplace_back("GPU", "the job was not seen on any");
  }
  if (!summary.jobs.empty()) lines.emplace_back("Host", host(summary));
  return lines;
}

}  // namespace gputape::views

#include "views/csv.hpp"

#include <fmt/format.h>

#include "analysis/rows.hpp"
#include "base/text.hpp"
#include "views/json.hpp"

namespace gputape {

bool is_exported(Metric metric) {
  return info(metric).role == MetricRole::gpu || metric == Metric::energy_j ||
         metric == Metric::clock_event_reasons;
}

std::string csv_cell(std::string_view text) {
  std::string cell = printable(text);
  const std::string_view visible = trim(cell);
  if (!visible.empty() && contains("=+-@", visible.substr(0, 1))) cell.insert(0, "'");
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + "\"";
}

void write_samples_csv(TapeSet& tapes, TimeRange range,
                       const std::function<void(std::string_view)>& write) {
  std::string line = "time,elapsed_s,host,index,uuid";
  for (const Metric metric : kAllMetrics) {
    if (is_exported(metric)) line.append(",").append(info(metric).name);
  }
  write(line + ",simulated\n");
  std::map<const Device*, std::string> identities;
  for_each_row(tapes, range, [&](const Row& row) {
    std::string& identity = identities[row.device];
    if (identity.empty()) {
      identity = fmt::format("{},{},{}", csv_cell(*row.host),
                             row.device->index ? index_label(*row.device) : "",
                             csv_cell(row.device->uuid));
    }
    line = fmt::format("{},{:.3f},{}",
                       tapes.is_dated() ? iso_utc(tapes.started_unix_ms() + row.time_ms) : "",
                       to_seconds(row.time_ms), identity);
    bool has_value = false;
    for (const Metric metric : kAllMetrics) {
      if (!is_exported(metric)) continue;
      line += ',';
      if (row.values[metric]) line += stored_text(metric, *row.values[metric]);
      has_value |= row.values[metric].has_value();
    }
    if (has_value) write(line.append(row.is_simulated ? ",true\n" : ",false\n"));
  });
}

void write_memory_log(TapeSet& tapes, OutputFile& out) {
  out.write("time,device_id,GPU_memory_usage\n");
  for_each_row(tapes, {}, [&](const Row& row) {
    const auto& used_mib = row.values[Metric::memory_used_mib];
    if (!used_mib) return;
    const Millis unix_ms = tapes.started_unix_ms() + row.time_ms;
    out.write(fmt::format("{}.{:03}000,{},{}.0\n", local_time(unix_ms, "%H:%M:%S"), unix_ms % 1000,
                          index_label(*row.device), *used_mib));
  });
}

std::string memory_log_maxima(const Summary& summary) {
  OrderedJson maxima = OrderedJson::object();
  for (const GpuSummary& gpu : summary.gpus) {
    const auto& used = gpu.metrics[Metric::memory_used_mib];
    maxima[index_label(gpu.device)] = used ? OrderedJson(used->max - used->min) : OrderedJson();
  }
  return json_text(maxima);
}

}  // namespace gputape

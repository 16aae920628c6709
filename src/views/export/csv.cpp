#include "views/export/csv.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "os/system/clock.hpp"
#include "views/json/json.hpp"

namespace gputape::views {

std::string csv_cell(std::string_view text) {
  std::string cell = printable(text);
  const std::string_view visible = trim(cell);
  if (!visible.empty() && contains("=+-@", visible.substr(0, 1))) cell.insert(0, "'");
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + "\"";
}

void write_samples_csv(analysis::TapeSet& tapes, TimeRange range, const TextSink& write,
                       const analysis::OnProgress& on_progress) {
  std::string line = "time,elapsed_s,host,index,uuid";
  for (const Metric metric : exported_metrics()) line.append(",").append(info(metric).name);
  write(line + ",simulated\n");
  std::map<const DeviceInfo*, std::string> identities;
  UtcText utc(tapes.started_unix_ms());
  const auto take = [&](const analysis::Row& row) {
    if (!has_exported_value(row)) return;
    std::string& identity = identities[row.device];
    if (identity.empty()) {
      identity = fmt::format(",{},{},{}", csv_cell(*row.host),
                             row.device->index ? index_label(*row.device) : "",
                             csv_cell(row.device->uuid));
    }
    line.clear();
    if (tapes.is_dated()) utc.append_to(line, row.time_ms);
    append_decimal(line += ',', row.time_ms, 3);
    line += identity;
    for (const Metric metric : exported_metrics()) {
      line += ',';
      if (row.values[metric]) append_decimal(line, *row.values[metric], info(metric).decimals);
    }
    write(line.append(row.is_simulated ? ",true\n" : ",false\n"));
  };
  analysis::for_each_row(tapes, range, take, on_progress);
}

void write_memory_log(analysis::TapeSet& tapes, TimeRange range, os::OutputFile& out,
                      const analysis::OnProgress& on_progress) {
  out.write("time,device_id,GPU_memory_usage\n");
  const auto take = [&](const analysis::Row& row) {
    const auto& used_mib = row.values[Metric::memory_used_mib];
    if (!used_mib) return;
    const Millis unix_ms = tapes.started_unix_ms() + row.time_ms;
    out.write(fmt::format("{}.{:03}000,{},{}.0\n", os::local_time(unix_ms, "%H:%M:%S"),
                          unix_ms % 1000, index_label(*row.device), *used_mib));
  };
  analysis::for_each_row(tapes, range, take, on_progress);
}

std::string memory_log_maxima(const analysis::Summary& summary) {
  OrderedJson maxima = OrderedJson::object();
  for (const analysis::GpuSummary& gpu : summary.gpus) {
    const auto& used = gpu.metrics[Metric::memory_used_mib];
    maxima[index_label(gpu.device)] = used ? OrderedJson(used->max - used->min) : OrderedJson();
  }
  return json_text(maxima);
}

}  // namespace gputape::views

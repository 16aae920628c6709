#include "views/export/json_lines.hpp"

#include <fmt/format.h>

namespace gputape::views {
namespace {

std::string identity_members(const analysis::Row& row) {
  const auto text = [](const std::string& bytes) {
    return bytes.empty() ? "null" : json_quoted(bytes);
  };
  // A MIG instance's "0:1" is no number.
  const std::string label = index_label(*row.device);
  const std::string index = row.device->mig_index ? json_quoted(label) : label;
  return fmt::format(R"(,"host":{},"index":{},"uuid":{})", text(*row.host),
                     row.device->index ? index : "null", text(row.device->uuid));
}

}  // namespace

void write_json_lines(analysis::TapeSet& tapes, TimeRange range, const TextSink& write,
                      const analysis::OnProgress& on_progress) {
  PerMetric<std::string> keys;
  for (const Metric metric : exported_metrics())
    keys[metric] = fmt::format(R"(,"{}":)", info(metric).name);
  std::map<const DeviceInfo*, std::string> members;
  UtcText utc(tapes.started_unix_ms());
  std::string line;
  const auto take = [&](const analysis::Row& row) {
    if (!has_exported_value(row)) return;
    if (tapes.is_dated()) {
      utc.append_to(line = R"({"time":")", row.time_ms);
      line += '"';
    } else {
      line = R"({"time":null)";
    }
    append_decimal(line += R"(,"elapsed_s":)", row.time_ms, 3);
    std::string& identity = members[row.device];
    if (identity.empty()) identity = identity_members(row);
    line += identity;
    for (const Metric metric : exported_metrics()) {
      line += keys[metric];
      if (const auto& value = row.values[metric]) {
        append_decimal(line, *value, info(metric).decimals);
      } else {
        line += "null";
      }
    }
    write(line.append(R"(,"simulated":)").append(row.is_simulated ? "true}\n" : "false}\n"));
  };
  analysis::for_each_row(tapes, range, take, on_progress);
}

}  // namespace gputape::views

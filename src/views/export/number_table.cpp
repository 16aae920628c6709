#include "views/export/number_table.hpp"

#include <cmath>

#include "analysis/series/ticks.hpp"
#include "base/error.hpp"
#include "views/json/json.hpp"

namespace gputape::views {
namespace {

std::string table_heading(const analysis::TapeSet& tapes, std::span<const Metric> metrics) {
  OrderedJson heading{
      {"started_unix_ms", tapes.is_dated() ? OrderedJson(tapes.started_unix_ms()) : OrderedJson()},
      {"simulated", has_simulated(tapes)},
      {"gpus", OrderedJson::array()},
      {"metrics", OrderedJson::array()}};
  for (const size_t position : analysis::gpus_in_tick_order(tapes)) {
    const analysis::SetGpu& gpu = tapes.gpus()[position];
    const DeviceInfo& device = tapes.device(gpu.appearances.front());
    heading["gpus"].push_back(
        {{"label", gpu.label},
         {"host", json_text_or_null(device.host_or(gpu.host))},
         {"index", json_number(device.index)},
         {"mig_index", json_number(device.mig_index)},
         {"uuid", json_text_or_null(device.uuid)},
         {"name", json_text_or_null(device.name)},
         {"simulated", tapes.facts(gpu.appearances.front().tape).is_simulated()}});
  }
  for (const Metric metric : metrics) {
    heading["metrics"].push_back({{"name", info(metric).name},
                                  {"unit", info(metric).unit},
                                  {"is_whole", info(metric).decimals == 0}});
  }
  return heading.dump(-1, ' ', true, OrderedJson::error_handler_t::replace) + "\n";
}

double number_or_nan(Metric metric, const std::optional<Stored>& value) {
  return value ? from_stored(metric, static_cast<double>(*value)) : NAN;
}

std::string_view native_bytes(const std::vector<double>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(double)};
}

}  // namespace

void write_row_table(analysis::TapeSet& tapes, TimeRange range, const TextSink& write,
                     const analysis::OnProgress& on_progress) {
  write(table_heading(tapes, exported_metrics()));
  const auto places = analysis::places_of(tapes, analysis::gpus_in_tick_order(tapes));
  std::vector<double> numbers;
  const auto take = [&](const analysis::Row& row) {
    if (!has_exported_value(row)) return;
    numbers = {static_cast<double>(row.time_ms), static_cast<double>(places.at(row.device))};
    for (const Metric metric : exported_metrics())
      numbers.push_back(number_or_nan(metric, row.values[metric]));
    write(native_bytes(numbers));
  };
  analysis::for_each_row(tapes, range, take, on_progress);
}

void write_tick_table(analysis::TapeSet& tapes, TimeRange range, const TextSink& write,
                      const analysis::OnProgress& on_progress) {
  static constexpr std::array kOfLayout{Metric::temperature_c, Metric::utilization_pct,
                                        Metric::power_w, Metric::memory_used_mib};
  if (!tapes.is_dated())
    throw Error("nv-gpu-stat needs dates, and this log has none; export it without --layout");
  write(table_heading(tapes, kOfLayout));
  std::vector<double> numbers;
  const auto take = [&](const analysis::TickRow& tick) {
    numbers = {to_seconds(tapes.started_unix_ms() + tick.time_ms)};
    for (size_t i = 0; i < tick.values.size(); ++i)
      numbers.push_back(number_or_nan(kOfLayout[i / tapes.gpus().size()], tick.values[i]));
    write(native_bytes(numbers));
  };
  analysis::for_each_tick(tapes, range, kOfLayout, take, on_progress);
}

}  // namespace gputape::views

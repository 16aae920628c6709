#include "views/json.hpp"

#include <cmath>

namespace gputape {

std::string json_text(const OrderedJson& value) {
  return value.dump(2, ' ', true, OrderedJson::error_handler_t::replace) + "\n";
}

OrderedJson json_number(std::optional<double> number) {
  if (!number) return nullptr;
  const double rounded = std::round(*number * 1e6) / 1e6;
  if (std::abs(rounded) < 1e15 && rounded == std::floor(rounded)) return std::llround(rounded);
  return rounded;
}

OrderedJson json_text_or_null(std::string_view text) {
  return text.empty() ? OrderedJson() : OrderedJson(text);
}

OrderedJson identity_json(const GpuSummary& gpu) {
  const Device& device = gpu.device;
  return {{"host", json_text_or_null(device.host_or(gpu.host))},
          {"index", json_number(device.index)},
          {"mig_index", json_number(device.mig_index)},
          {"cuda_index", json_number(device.cuda_index)},
          {"uuid", json_text_or_null(device.uuid)},
          {"parent_uuid", json_text_or_null(device.parent_uuid)},
          {"name", json_text_or_null(device.name)}};
}

OrderedJson missing_json(const GpuSummary& gpu) {
  OrderedJson missing = OrderedJson::object();
  for (const Metric metric : kAllMetrics) {
    const std::string& reason = gpu.device.missing[metric];
    if (!reason.empty()) missing[std::string(info(metric).name)] = reason;
  }
  return missing;
}

OrderedJson events_json(const Summary& summary) {
  OrderedJson events = OrderedJson::array();
  for (const auto& [event, host, gpu_uuid] : summary.events) {
    events.push_back({{"time_s", json_number(to_seconds(event.time_ms))},
                      {"kind", event.kind},
                      {"host", json_text_or_null(host)},
                      {"gpu_uuid", json_text_or_null(gpu_uuid)},
                      {"message", event.message}});
    if (event.code) events.back()["code"] = *event.code;
  }
  return events;
}

}  // namespace gputape

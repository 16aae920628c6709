// GPU performance monitoring: every metric follows the work and the spin between two samples.
#include <algorithm>
#include <cmath>

#include "sim/nvml/driver.hpp"

namespace gputape::sim {

struct GpmSample {
  const Device* device = nullptr;
  double time_s = 0;
  double work_s = 0;
  double spin_s = 0;
  bool has_nvlink = false;
  double tensor_active_pct = 0;
  const GpuTrace* trace = nullptr;
};

namespace {

constexpr unsigned kGpmVersion = 1;
constexpr double kShortestIntervalS = 0.1;

enum class Source { kEngine, kTensor, kPcie, kNvlink };

struct MetricModel {
  unsigned id;
  const char* name;
  Source source;
  double at_full_load;  // for tensor cores, the scenario gives it
  double in_spin = 0;

  bool is_link() const { return source == Source::kPcie || source == Source::kNvlink; }
};

constexpr MetricModel kMetrics[] = {
    {1, "graphics activity", Source::kEngine, 100, 100},
    {2, "SM activity", Source::kEngine, 80, 18},
    {3, "SM occupancy", Source::kEngine, 45, 10},
    {4, "integer activity", Source::kEngine, 8},
    {5, "tensor activity", Source::kTensor, 0},
    {7, "HMMA activity", Source::kTensor, 0},
    {10, "DRAM bandwidth", Source::kEngine, 40},
    {11, "FP64 activity", Source::kEngine, 0},
    {12, "FP32 activity", Source::kEngine, 12},
    {13, "FP16 activity", Source::kEngine, 4},
    {20, "PCIe TX", Source::kPcie, 500},
    {21, "PCIe RX", Source::kPcie, 2000},
    {60, "NVLink RX", Source::kNvlink, 20000},
    {61, "NVLink TX", Source::kNvlink, 18000},
};

constexpr std::pair<unsigned, Column> kReplayedMetrics[] = {
    {2, Column::kSmActivity},    {3, Column::kSmOccupancy}, {5, Column::kTensorActivity},
    {10, Column::kDramActivity}, {20, Column::kPcieTx},     {21, Column::kPcieRx},
    {60, Column::kNvlinkRx},     {61, Column::kNvlinkTx}};

bool supports_gpm(const DeviceCall& call) {
  const auto& trace = call.spec().trace;
  if (!trace) return call.card().architecture == Architecture::kHopper;
  return std::any_of(std::begin(kReplayedMetrics), std::end(kReplayedMetrics),
                     [&](const auto& metric) { return !(*trace)[metric.second].empty(); });
}

Status measure(const MetricModel& model, const GpmSample& first, const GpmSample& second,
               double& value) {
  if (model.is_link() && second.device->instance != kWholeGpu) return kNotSupported;
  if (model.source == Source::kNvlink && !second.has_nvlink) return kNotSupported;
  const double interval_s = second.time_s - first.time_s;
  const double work = std::clamp((second.work_s - first.work_s) / interval_s, 0.0, 1.0);
  const double spin = std::clamp((second.spin_s - first.spin_s) / interval_s, 0.0, 1.0);
  const bool is_tensor = model.source == Source::kTensor;
  value = (is_tensor ? second.tensor_active_pct : model.at_full_load) * work + model.in_spin * spin;
  return kSuccess;
}

Status replay_metric(const MetricModel& model, const GpmSample& first, const GpmSample& second,
                     double& value) {
  for (const auto& [id, column] : kReplayedMetrics) {
    const TraceSeries& series = (*second.trace)[column];
    if (id != model.id || series.empty()) continue;
    const std::optional<double> mean = series.mean(first.time_s, second.time_s);
    value = mean.value_or(value);
    return mean ? kSuccess : kNotFound;
  }
  return kNotSupported;
}

void fill_metric(GpmMetric& metric, const GpmSample& first, const GpmSample& second) {
  metric = {metric.id, kNotSupported, std::nan(""), "", "", ""};
  for (const MetricModel& model : kMetrics) {
    if (model.id != metric.id) continue;
    const auto read = second.trace == nullptr ? measure : replay_metric;
    metric.status = read(model, first, second, metric.value);
    if (metric.status != kSuccess) return;
    metric.short_name = metric.long_name = model.name;
    metric.unit = model.is_link() ? "MiB/sec" : "%";
  }
}

}  // namespace

GPUTAPE_SIM_EXPORT Status nvmlGpmQueryDeviceSupport(const Device* device, GpmSupport* support) {
  return call_device(__func__, device, [=](DeviceCall& call) {
    if (support == nullptr) return kInvalidArgument;
    if (support->version != kGpmVersion) return kArgumentVersionMismatch;
    support->is_supported = supports_gpm(call) ? 1 : 0;
    return kSuccess;
  });
}

GPUTAPE_SIM_EXPORT Status nvmlGpmSampleAlloc(GpmSample** sample) {
  return call_system(__func__, [=](Machine&) {
    if (sample == nullptr) return kInvalidArgument;
    *sample = new GpmSample;
    return kSuccess;
  });
}

GPUTAPE_SIM_EXPORT Status nvmlGpmSampleFree(GpmSample* sample) {
  return call_system(__func__, [=](Machine&) {
    if (sample == nullptr) return kInvalidArgument;
    delete sample;
    return kSuccess;
  });
}

GPUTAPE_SIM_EXPORT Status nvmlGpmSampleGet(const Device* device, GpmSample* sample) {
  return call_device(__func__, device, [=](DeviceCall& call) {
    if (sample == nullptr || call.is_instance()) return kInvalidArgument;
    if (!supports_gpm(call)) return kNotSupported;
    *sample = {device,
               call.now_s(),
               call.state().work.busy_seconds(call.now_s()),
               call.state().spin.busy_seconds(call.now_s()),
               call.card().nvlinks > 0 && !call.is_mig_parent(),
               call.spec().tensor_active_pct,
               call.spec().trace ? &*call.spec().trace : nullptr};
    return kSuccess;
  });
}

// Takes the parent's handle.
GPUTAPE_SIM_EXPORT Status nvmlGpmMigSampleGet(const Device* device, unsigned instance_id,
                                              GpmSample* sample) {
  return call_device(__func__, device, [=](DeviceCall& call) {
    if (sample == nullptr || call.is_instance()) return kInvalidArgument;
    if (!supports_gpm(call)) return kNotSupported;
    const unsigned position = instance_id - gpu_instance_id(0);
    if (position >= call.spec().mig.size()) return kInvalidArgument;
    *sample = {handle_of(call.index(), static_cast<int>(position)),
               call.now_s(),
               call.state().instance_work_s[position],
               call.state().instance_spin_s[position],
               false,
               call.spec().tensor_active_pct};
    return kSuccess;
  });
}

GPUTAPE_SIM_EXPORT Status nvmlGpmMetricsGet(GpmRequest* request) {
  return call_system(__func__, [=](Machine&) {
    if (request == nullptr) return kInvalidArgument;
    if (request->version != kGpmVersion) return kArgumentVersionMismatch;
    if (request->first == nullptr || request->second == nullptr) return kInvalidArgument;
    const GpmSample& first = *request->first;
    const GpmSample& second = *request->second;
    const double interval_s = second.time_s - first.time_s;
    if (first.device == nullptr || first.device != second.device ||
        interval_s < kShortestIntervalS || request->count > std::size(request->metrics)) {
      return kInvalidArgument;
    }
    for (unsigned i = 0; i < request->count; ++i) fill_metric(request->metrics[i], first, second);
    return kSuccess;
  });
}

}  // namespace gputape::sim

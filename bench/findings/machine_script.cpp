#include "bench/findings/machine_script.hpp"

namespace gputape::scenarios {
namespace {

// The highest that the recorder believes. Like another container's, they name no process here.
constexpr int kHighestTenantPid = 1 << 22;

Json neighbour_script(const Plan& plan, const Tenant& tenant, int pid) {
  Json timeline = Json::array();
  timeline.push_back({{"memory_mib", std::round(tenant.memory_mib)}, {"busy", tenant.busy}});
  if (tenant.window) {
    timeline.back()["at_s"] = plan.lead_s + tenant.window->from_s;
    timeline.push_back(
        {{"at_s", plan.lead_s + tenant.window->until_s}, {"memory_mib", 0}, {"busy", 0}});
  }
  return {{"pid", pid}, {"kind", tenant.kind}, {"timeline", timeline}};
}

}  // namespace

void add_fault(Plan& plan, int gpu, Window window, Json fault) {
  fault["gpu"] = gpu;
  fault["at_s"] = window.from_s;
  fault["until_s"] = window.until_s;
  plan.faults.push_back(std::move(fault));
}

void withhold(Plan& plan, const std::string& call) {
  for (int gpu = 0; gpu < plan.gpus; ++gpu) {
    add_fault(plan, gpu, kAlways, {{"kind", "error"}, {"call", call}, {"code", 3}});
  }
}

void force_reading(Plan& plan, int gpu, Window window, const char* metric, double value) {
  add_fault(plan, gpu, window,
            {{"kind", "value"}, {"metric", metric}, {"value", std::llround(value)}});
}

void throttle_gpu(Plan& plan, int gpu, Window window, bool by_heat, double clock_share) {
  const sim::Card& card = *plan.card;
  const Json reasons = Json::array({by_heat ? "sw_thermal" : "sw_power_cap"});
  add_fault(plan, gpu, window, {{"kind", "throttle"}, {"reasons", reasons}});
  force_reading(plan, gpu, window, "sm_clock", card.busy_clocks.sm_mhz * clock_share);
  // The other sensors must bear the flag out.
  if (by_heat) {
    force_reading(plan, gpu, window, "temperature", 87);
  } else {
    const double draw_w =
        std::lerp(card.resting_w, card.busy_w, plan.effort * plan.busy / (1 + plan.wait));
    force_reading(plan, gpu, window, "power_limit", 1000 * std::ceil(draw_w));
  }
}

Json machine_script(const Plan& plan) {
  const Json gpu = {{"model", plan.card->model},
                    {"utilization_period_s", plan.utilization_period_s},
                    {"power_noise_w", plan.power_noise_w},
                    {"tensor_active_pct", plan.tensor_active_pct}};
  std::vector<Json> gpus(static_cast<size_t>(plan.gpus), gpu);
  int pid = kHighestTenantPid;
  for (const Tenant& tenant : plan.tenants) {
    gpus.at(static_cast<size_t>(tenant.gpu))["neighbours"].push_back(
        neighbour_script(plan, tenant, pid--));
  }
  std::vector<Json> faults = plan.faults;
  for (Json& fault : faults) {
    for (const char* key : {"at_s", "until_s"}) {
      const double time_s = fault[key];
      // What holds from the start must hold while the driver is being opened.
      if (time_s > 0) fault[key] = plan.lead_s + time_s;
    }
  }
  return {{"gpus", gpus},
          {"faults", faults},
          {"process_utilization", plan.has_process_utilization ? "both" : "none"}};
}

}  // namespace gputape::scenarios

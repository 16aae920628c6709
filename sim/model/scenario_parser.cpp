// Turns a scenario's JSON into a checked Scenario.
#include <array>
#include <charconv>
#include <climits>
#include <cstdio>

#include "sim/model/json_object.hpp"
#include "sim/model/replay_parser.hpp"
#include "sim/model/scenario.hpp"

namespace gputape::sim {
namespace {

constexpr int kMaxMib = 100'000'000;
constexpr int kMaxWatts = 100'000;
constexpr int kDefaultPidOffset = 1'000'000;
constexpr std::size_t kMaxTextBytes = 95;  // NVML's name and UUID buffers hold 96

// Multiplying by an odd number is a bijection, so the first eight digits never repeat.
std::string make_uuid(const char* prefix, std::size_t serial) {
  const auto scatter = [serial](std::uint32_t odd) {
    return static_cast<std::uint32_t>(serial + 1) * odd;
  };
  const std::uint32_t middle = scatter(0x85EBCA6B);
  const std::uint32_t late = scatter(0xC2B2AE35);
  std::array<char, 48> uuid{};
  std::snprintf(uuid.data(), uuid.size(), "%s-%08x-%04x-%04x-%04x-%04x%08x", prefix,
                scatter(0x9E3779B1), middle >> 16, middle & 0xFFFF, late >> 16, late & 0xFFFF,
                scatter(0x27D4EB2F));
  return uuid.data();
}

std::string read_name(JsonObject& object, std::string_view fallback) {
  std::string name = object.text("name", fallback);
  const std::string hex = object.text("name_hex");
  if (!hex.empty()) name.clear();
  for (std::size_t at = 0; at < hex.size(); at += 2) {
    unsigned char byte = 0;
    const char* digits = hex.data() + at;
    if (at + 2 > hex.size() || std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) {
      object.fail_expecting("name_hex", "pairs of hex digits");
    }
    name.push_back(static_cast<char>(byte));
  }
  if (name.size() > kMaxTextBytes) object.fail(hex.empty() ? "name" : "name_hex", "over 95 bytes");
  return name;
}

void read_powers(JsonObject& object, Card& card) {
  const double spin_share = card.spin_share();
  const bool keeps_model = object.find("idle_w") == nullptr && object.find("busy_w") == nullptr &&
                           object.find("resting_w") == nullptr;
  card.idle_w = object.number("idle_w", card.idle_w, 0, kMaxWatts);
  card.busy_w = object.number("busy_w", card.busy_w, 0, kMaxWatts);
  // The model's powers need not lie between a scenario's own.
  if (!keeps_model) {
    card.resting_w = object.number("resting_w", card.idle_w, 0, kMaxWatts);
    card.spin_w = std::lerp(card.resting_w, card.busy_w, spin_share);
  }
  card.spin_w = object.number("spin_w", card.spin_w, 0, kMaxWatts);
  card.power_limit_w =
      std::max({card.power_limit_w, card.idle_w, card.resting_w, card.spin_w, card.busy_w});
}

Card read_card(JsonObject& object) {
  const Card* model = find_card(object.text("model", "h100"));
  if (model == nullptr) {
    object.fail_expecting(
        "model",
        "one of h100, h200, a100, l40s, rtx4080, rtx2080, gb10, mi300x, rx7800xt, phoenix");
  }
  Card card = *model;
  card.memory_total_mib = object.number("memory_total_mib", card.memory_total_mib, 1, kMaxMib);
  if (card.memory_total_mib <= card.reserved_mib) card.reserved_mib = 0;
  read_powers(object, card);
  card.nvlinks = object.flag("nvlink", card.nvlinks > 0) ? std::max(card.nvlinks, 2U) : 0;
  return card;
}

std::vector<MigInstance> read_mig(JsonObject& object, const Card& card) {
  std::vector<MigInstance> instances;
  for (JsonObject& entry : object.objects("mig")) {
    entry.require("memory_total_mib");
    MigInstance& instance = instances.emplace_back();
    instance.memory_total_mib =
        entry.number("memory_total_mib", 0, 1, std::llround(card.memory_total_mib));
    // Memory comes in eighths and compute in sevenths: half the memory has three slices.
    const double fraction = instance.memory_total_mib / card.memory_total_mib;
    instance.slices = std::max(1, static_cast<int>(std::lround(fraction * kMaxMigInstances - 0.1)));
    entry.reject_unknown_keys();
  }
  if (instances.size() > kMaxMigInstances) object.fail("mig", "more than 7 instances");
  return instances;
}

Neighbour read_neighbour(JsonObject& object, int mig_instances) {
  Neighbour neighbour;
  neighbour.pid = static_cast<unsigned>(object.integer("pid", 1, 0, INT_MAX));
  neighbour.name = object.text("name", "neighbour");
  neighbour.kind = object.choice<ProcessKind>("kind", {"compute", "graphics", "mps"});
  neighbour.hidden = object.flag("hidden", false);
  neighbour.serves_mps = object.flag("serves_mps", false);
  if (mig_instances > 0) neighbour.instance = object.integer("mig", 0, 0, mig_instances - 1);
  Phase phase;
  for (JsonObject& entry : object.objects("timeline")) {
    const double at_s = entry.number("at_s", 0, 0, kMaxSeconds);
    if (at_s < phase.at_s) entry.fail("at_s", "is earlier than the entry before it");
    phase = {at_s, entry.number("memory_mib", phase.memory_mib, 0, kMaxMib),
             entry.number("busy", phase.busy, 0, 1)};
    neighbour.timeline.push_back(phase);
    entry.reject_unknown_keys();
  }
  object.reject_unknown_keys();
  return neighbour;
}

// Without a window of its own, a sensor averages over its period.
SensorTiming read_timing(JsonObject& object, const std::string& sensor, double period_s,
                         std::optional<double> window_s, double lag_s = 0) {
  const auto seconds = [&](const std::string& key, double fallback, int most) {
    const double value = object.number(sensor + key, fallback, 0, kMaxSeconds);
    if (value < 0.01 || value > most)
      object.fail_expecting(sensor + key, "a number from 0.01 to " + std::to_string(most));
    return value;
  };
  SensorTiming timing;
  timing.period_s = seconds("_period_s", period_s, 1);
  if (sensor != "energy")
    timing.window_s = seconds("_window_s", window_s.value_or(timing.period_s), 2);
  timing.lag_s = object.number(sensor + "_lag_s", lag_s, 0, 1);
  return timing;
}

void read_sensors(JsonObject& object, Gpu& gpu) {
  const auto& [period_s, window_s, lag_s] = gpu.card.utilization;
  gpu.utilization = read_timing(object, "utilization", period_s, window_s, lag_s);
  gpu.power = read_timing(object, "power", 0.1, gpu.card.usage_window_s);
  gpu.instant_power = read_timing(object, "instant_power", 0.1, gpu.card.instant_window_s);
  gpu.energy = read_timing(object, "energy", gpu.card.is_amd() ? 0.01 : 0.1, std::nullopt);
  gpu.power_noise_w = object.number("power_noise_w", gpu.power_noise_w, 0, kMaxWatts);
  gpu.tensor_active_pct = object.number("tensor_active_pct", gpu.tensor_active_pct, 0, 100);
}

void read_amd_keys(JsonObject& object, Gpu& gpu) {
  gpu.sleeps = object.flag("sleeps", false);
  gpu.energy_scale =
      object.number("energy_scale", gpu.card.family == Family::kHbm ? 1 : 0, 0, 1000);
  TableVersion& version = gpu.card.gpu_metrics;
  version.revision = object.integer("gpu_metrics_revision", version.revision, 0, 255);
  if (!gpu.mig.empty() && gpu.mig.size() != 2 && gpu.mig.size() != 4)
    object.fail("mig", "an AMD card has 2 or 4 partitions here");
}

void read_gpus(JsonObject& object, std::vector<Gpu>& gpus) {
  Gpu gpu{};
  gpu.card = read_card(object);
  gpu.name = read_name(object, gpu.card.name);
  gpu.base_used_mib = object.number("base_used_mib", 0, 0, std::llround(gpu.card.memory_total_mib));
  read_sensors(object, gpu);
  gpu.mig = read_mig(object, gpu.card);
  if (gpu.card.is_amd()) {
    read_amd_keys(object, gpu);
  } else if (!gpus.empty() && gpus.back().card.is_amd()) {
    throw std::runtime_error("gpus: list NVIDIA's before AMD's");
  }
  for (JsonObject& entry : object.objects("neighbours")) {
    gpu.neighbours.push_back(read_neighbour(entry, static_cast<int>(gpu.mig.size())));
  }
  const int count = object.integer("count", 1, 0, kMaxGpus - static_cast<int>(gpus.size()));
  const std::string uuid = object.text("uuid");
  if (!uuid.empty() && count > 1) object.fail("uuid", "cannot be shared by several GPUs");
  if (uuid.size() > kMaxTextBytes) object.fail("uuid", "over 95 bytes");
  object.reject_unknown_keys();

  for (int copy = 0; copy < count; ++copy) {
    std::size_t serial = gpus.size() * (kMaxMigInstances + 1);
    gpu.uuid = uuid.empty() ? make_uuid("GPU", serial) : uuid;
    // ROCm's has 16 digits.
    if (uuid.empty() && gpu.card.is_amd())
      gpu.uuid = gpu.uuid.erase(17, 1).erase(12, 1).substr(0, 20);
    for (MigInstance& instance : gpu.mig) instance.uuid = make_uuid("MIG", ++serial);
    gpus.push_back(gpu);
  }
}

// Negative numbers wrap, as they do in a driver's unsigned fields.
std::uint64_t read_raw_value(JsonObject& object, const std::string& key) {
  const nlohmann::json& value = object.require(key);
  if (value.is_number_integer()) return value.get<std::uint64_t>();
  const double number = value.is_number() ? value.get<double>() : -1;
  if (number < 0 || number >= 0x1p64) object.fail_expecting(key, "a 64-bit integer");
  return static_cast<std::uint64_t>(number);
}

std::uint64_t read_reasons(JsonObject& object) {
  // In the order of NVML's bits.
  constexpr std::array<std::string_view, 9> kNames = {
      "idle",       "application_clocks", "sw_power_cap", "hw_slowdown",  "sync_boost",
      "sw_thermal", "hw_thermal",         "power_brake",  "display_clock"};
  if (!object.require("reasons").is_array()) return read_raw_value(object, "reasons");
  std::uint64_t mask = 0;
  for (const std::string& name : object.texts("reasons")) {
    const auto* match = std::find(kNames.begin(), kNames.end(), name);
    if (match == kNames.end()) object.fail("reasons", "unknown reason \"" + name + "\"");
    mask |= std::uint64_t{1} << (match - kNames.begin());
  }
  return mask;
}

Fault read_fault(JsonObject& object, int gpu_count) {
  Fault fault;
  object.require("kind");
  fault.kind = object.choice<FaultKind>(
      "kind", {"lost", "hang", "error", "xid", "counter_reset", "counter_glitch", "value",
               "throttle", "vanish", "empty", "garbage"});
  fault.gpu = object.integer("gpu", kAnyGpu, 0, gpu_count - 1);
  fault.at_s = object.number("at_s", 0, 0, kMaxSeconds);
  fault.until_s = object.number("until_s", kNever, 0, kMaxSeconds);
  if (fault.until_s < fault.at_s) object.fail("until_s", "is earlier than at_s");
  fault.while_file = object.text("while_file");
  fault.call = object.text("call");
  if (fault.kind == FaultKind::kError || fault.kind == FaultKind::kXid) {
    const std::string key = fault.kind == FaultKind::kError ? "code" : "xid";
    object.require(key);
    fault.argument = static_cast<std::uint64_t>(object.integer(key, 0, 1, INT_MAX));
  } else if (fault.kind == FaultKind::kThrottle) {
    fault.argument = read_reasons(object);
  } else if (fault.kind == FaultKind::kValue) {
    object.require("metric");
    fault.metric = object.choice<Metric>(
        "metric", {"utilization", "memory_utilization", "memory_used", "power", "power_limit",
                   "energy", "temperature", "memory_temperature", "fan", "sm_clock", "memory_clock",
                   "process_memory", "process_utilization"});
    fault.argument = read_raw_value(object, "value");
  }
  object.reject_unknown_keys();
  return fault;
}

std::vector<Latency> read_latencies(JsonObject& root) {
  const nlohmann::json* value = root.find("latency_ms");
  if (value == nullptr) return {};
  if (!value->is_object()) return {{"", root.number("latency_ms", 0, 0, kMaxSeconds) / 1e3}};
  JsonObject by_call(*value, "latency_ms");
  std::vector<Latency> latencies;
  for (const auto& entry : value->items()) {
    latencies.push_back({entry.key(), by_call.number(entry.key(), 0, 0, kMaxSeconds) / 1e3});
  }
  return latencies;
}

void attach_replay(JsonObject& root, Replay replay, Scenario& scenario) {
  if (scenario.gpus.size() != replay.gpus.size()) {
    root.fail("gpus", "the trace has " + std::to_string(replay.gpus.size()) +
                          "; describe that many, or leave this key out");
  }
  for (std::size_t i = 0; i < replay.gpus.size(); ++i) {
    Gpu& gpu = scenario.gpus[i];
    if (gpu.card.is_amd()) root.fail("gpus", "a replay is served only as NVIDIA's GPUs");
    if (!gpu.mig.empty() || !gpu.neighbours.empty() || gpu.base_used_mib > 0) {
      root.fail("gpus", "a replay's load is the trace's; remove mig, neighbours and base_used_mib");
    }
    gpu.trace = std::move(replay.gpus[i]);
    const double total_mib = (*gpu.trace)[Column::kMemoryTotal].highest(-kNever, kNever);
    if (total_mib > 0) gpu.card.memory_total_mib = total_mib;
    if ((*gpu.trace)[Column::kMemoryUsed].highest(0, kNever) > gpu.card.memory_total_mib) {
      root.fail("gpus", "the trace uses more memory than GPU " + std::to_string(i) +
                            " has; give it a larger model or memory_total_mib");
    }
  }
  scenario.replay_end_s = replay.end_s;
  if (scenario.job.empty()) scenario.job = {"replay"};
}

}  // namespace

Scenario parse_scenario(const std::string& json_text, const std::string& folder) {
  const nlohmann::json document = nlohmann::json::parse(json_text);
  JsonObject root(document, "");
  Scenario scenario;
  root.text("description");
  scenario.driver_version = root.text("driver_version");
  scenario.init = root.choice<InitOutcome>(
      "init", {"ok", "no_driver", "stub", "version_mismatch", "hang", "crash"});
  scenario.init_delay_s = root.number("init_delay_s", 0, 0, kMaxSeconds);
  scenario.latencies = read_latencies(root);
  scenario.pids = root.choice<PidView>("pids", {"local", "host", "thread", "sandbox"});
  scenario.pid_offset =
      static_cast<unsigned>(root.integer("pid_offset", kDefaultPidOffset, INT_MIN, INT_MAX));
  scenario.process_memory =
      root.choice<ProcessMemory>("process_memory", {"exact", "zero", "unavailable"});
  scenario.process_utilization =
      root.choice<ProcessUtilization>("process_utilization", {"both", "info_only", "none"});

  std::optional<Replay> replay;
  if (const nlohmann::json* value = root.find("replay")) {
    JsonObject object(*value, "replay");
    replay = read_replay(object, folder);
  }
  if (root.find("gpus") == nullptr) {
    const nlohmann::json no_overrides = {{"count", replay ? replay->gpus.size() : 1}};
    JsonObject default_gpu(no_overrides, "gpus[0]");
    read_gpus(default_gpu, scenario.gpus);
  }
  for (JsonObject& entry : root.objects("gpus")) read_gpus(entry, scenario.gpus);
  if (scenario.gpus.size() > kMaxGpus) root.fail("gpus", "more than 64 GPUs");
  for (JsonObject& entry : root.objects("faults")) {
    scenario.faults.push_back(read_fault(entry, static_cast<int>(scenario.gpus.size())));
  }
  if (scenario.faults.size() > kMaxFaults) root.fail("faults", "more than 64 faults");
  scenario.job = root.texts("job");
  if (replay) attach_replay(root, std::move(*replay), scenario);
  root.reject_unknown_keys();
  return scenario;
}

}  // namespace gputape::sim

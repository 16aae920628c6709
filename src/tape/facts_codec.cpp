#include "tape/facts_codec.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "tape/bytes.hpp"

namespace gputape::tape {
namespace {

using nlohmann::json;

std::string dump(const json& object) {
  return object.dump(-1, ' ', false, json::error_handler_t::replace);
}

// What is unknown is left out.
template <class Value>
void put(json& object, const char* key, const std::optional<Value>& value) {
  if (value) object[key] = *value;
}

void put(json& object, const char* key, std::string_view text) {
  if (!text.empty()) object[key] = text;
}

// Null, which is how JSON spells a number that is not finite, counts as left out.
bool has(const json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && !found->is_null();
}

// Numbers are bounded as times are, so that no sum or conversion of them can overflow.
template <class Value>
Value value_of(const json& item) {
  if constexpr (std::is_arithmetic_v<Value> && !std::is_same_v<Value, bool>) {
    const auto number = item.get<double>();
    const double limit =
        std::min<double>(static_cast<double>(std::numeric_limits<Value>::max()), kLongestTime);
    if (std::abs(number) > limit || static_cast<double>(static_cast<Value>(number)) != number) {
      throw MalformedRecord();
    }
  }
  return item.get<Value>();
}

template <class Value>
void get(const json& object, const char* key, Value& value) {
  if (has(object, key)) value = value_of<Value>(object.at(key));
}

template <class Value>
void get(const json& object, const char* key, std::optional<Value>& value) {
  if (has(object, key)) value = value_of<Value>(object.at(key));
}

template <class Value>
void put_by_metric(json& object, const char* key, const PerMetric<Value>& values) {
  for (const Metric metric : kAllMetrics) {
    if (values[metric] != Value{}) object[key][std::string(info(metric).name)] = values[metric];
  }
}

template <class Value>
void get_by_metric(const json& object, const char* key, PerMetric<Value>& values) {
  if (!has(object, key)) return;
  for (const auto& [name, item] : object.at(key).get_ref<const json::object_t&>()) {
    if (const auto metric = metric_named(name)) values[*metric] = value_of<Value>(item);
  }
}

std::int64_t bounded(const json& object, const char* key, std::int64_t highest,
                     std::int64_t lowest = 0) {
  const json& number = object.at(key);
  if (!number.is_number_integer() || number.get<double>() < static_cast<double>(lowest) ||
      number.get<double>() > static_cast<double>(highest)) {
    throw MalformedRecord();
  }
  return number.get<std::int64_t>();
}

void put_labels(json& object, const RunLabels& labels) {
  put(object, "name", labels.name);
  if (!labels.tags.empty()) object["tags"] = labels.tags;
}

void get_labels(const json& object, RunLabels& labels) {
  get(object, "name", labels.name);
  get(object, "tags", labels.tags);
}

constexpr const char* kWriter = "gputape " GPUTAPE_VERSION;

constexpr std::array<std::pair<const char*, std::string RunDigest::*>, 6> kDigestTexts{
    {{"directory", &RunDigest::directory},
     {"git_commit", &RunDigest::git_commit},
     {"host", &RunDigest::host},
     {"outcome", &RunDigest::outcome},
     {"cause", &RunDigest::cause},
     {"finding", &RunDigest::finding}}};

Millis on_tape(Millis time_ms) { return std::clamp<Millis>(time_ms, 0, kLongestTime); }

template <class Fact, class Fill>
Fact decode(std::string_view payload, Fill fill) {
  try {
    const json object = json::parse(payload);
    if (!object.is_object()) throw MalformedRecord();
    Fact fact;
    fill(object, fact);
    return fact;
  } catch (const json::exception&) {
    throw MalformedRecord();
  }
}

}  // namespace

std::string encode(const Header& header) {
  json object{{"id", header.id},
              {"writer", header.writer},
              {"origin", header.origin},
              {"started_unix_ms", header.started_unix_ms}};
  put(object, "host", header.host);
  for (const MetricInfo& metric : kMetrics) {
    object["metrics"].push_back(
        json::array({metric.name, metric.unit, metric.decimals, kind_name(metric.kind)}));
  }
  return dump(object);
}

std::pair<Header, MetricNumbers> decode_header(std::string_view payload) {
  return decode<std::pair<Header, MetricNumbers>>(payload, [](const json& object, auto& fact) {
    auto& [header, numbers] = fact;
    get(object, "id", header.id);
    get(object, "writer", header.writer);
    get(object, "origin", header.origin);
    get(object, "host", header.host);
    header.started_unix_ms = bounded(object, "started_unix_ms", kLongestTime, -kLongestTime);
    for (const json& entry : object.at("metrics")) {
      const auto metric = metric_named(entry.at(0).get<std::string>());
      const bool is_known = metric && entry.at(2) == info(*metric).decimals;
      numbers.metrics.push_back(is_known ? metric : std::nullopt);
    }
  });
}

std::string encode(const Driver& driver) {
  json object{{"simulated", driver.simulated}};
  put(object, "version", driver.version);
  put(object, "library", driver.library);
  put(object, "vendor", driver.vendor);
  put(object, "api", driver.api);
  return dump(object);
}

Driver decode_driver(std::string_view payload) {
  return decode<Driver>(payload, [](const json& object, Driver& driver) {
    get(object, "simulated", driver.simulated);
    get(object, "version", driver.version);
    get(object, "library", driver.library);
    get(object, "vendor", driver.vendor);
    get(object, "api", driver.api);
  });
}

std::string encode(const DeviceInfo& device) {
  json object{{"source", device.source}};
  put(object, "index", device.index);
  put(object, "mig_index", device.mig_index);
  put(object, "cuda_index", device.cuda_index);
  put(object, "uuid", device.uuid);
  put(object, "vendor", device.vendor);
  put(object, "parent_uuid", device.parent_uuid);
  put(object, "name", device.name);
  put(object, "pci_bus_id", device.pci_bus_id);
  put(object, "host", device.host);
  put(object, "power_reading", device.power_reading);
  if (device.power_includes_cpu) object["power_includes_cpu"] = true;
  put(object, "default_power_limit_w", device.default_power_limit_w);
  put(object, "job_memory_method", method_name(device.job_memory_method));
  put(object, "used_by_job", device.used_by_job);
  put_by_metric(object, "missing", device.missing);
  put_by_metric(object, "rejected", device.rejected);
  return dump(object);
}

DeviceInfo decode_device(std::string_view payload) {
  return decode<DeviceInfo>(payload, [](const json& object, DeviceInfo& device) {
    device.source = static_cast<SourceId>(bounded(object, "source", kLastSource));
    if (device.source == kHost) throw MalformedRecord();
    get(object, "index", device.index);
    get(object, "mig_index", device.mig_index);
    get(object, "cuda_index", device.cuda_index);
    get(object, "uuid", device.uuid);
    get(object, "vendor", device.vendor);
    get(object, "parent_uuid", device.parent_uuid);
    get(object, "name", device.name);
    get(object, "pci_bus_id", device.pci_bus_id);
    get(object, "host", device.host);
    get(object, "power_reading", device.power_reading);
    get(object, "power_includes_cpu", device.power_includes_cpu);
    get(object, "default_power_limit_w", device.default_power_limit_w);
    get(object, "used_by_job", device.used_by_job);
    get_by_metric(object, "missing", device.missing);
    get_by_metric(object, "rejected", device.rejected);
    std::string method;
    get(object, "job_memory_method", method);
    for (const auto known : {JobMemoryMethod::process, JobMemoryMethod::device_delta}) {
      if (method == method_name(known)) device.job_memory_method = known;
    }
  });
}

std::string encode(const Job& job) {
  json object{{"command", job.command}, {"environment", job.environment}};
  put_labels(object, job.labels);
  put(object, "directory", job.directory);
  put(object, "git_commit", job.git_commit);
  put(object, "attached_after_s", job.attached_after_s);
  put(object, "rank", job.rank);
  if (!job.lineage.empty()) object["lineage"] = job.lineage;
  put(object, "cpus", job.cpus);
  put(object, "memory_limit_mib", job.memory_limit_mib);
  put(object, "oom_kills", job.oom_kills);
  put(object, "price_per_gpu_hour", job.rates.price_per_gpu_hour);
  put(object, "carbon_g_per_kwh", job.rates.carbon_g_per_kwh);
  put(object, "hang_after_s", job.hang_after_s);
  put(object, "workload", job.rule_options.workload);
  if (!job.rule_options.ignored.empty()) object["ignore"] = job.rule_options.ignored;
  if (job.is_instrumented) object["instrumented"] = true;
  if (job.has_instrumented_steps) object["instrumented_steps"] = true;
  if (!job.counts.empty()) object["counts"] = job.counts;
  put(object, "server", job.server);
  put(object, "exit_code", job.exit_code);
  put(object, "signal", job.signal);
  put(object, "stop_signal", job.stop_signal);
  put(object, "cpu_s", job.cpu_s);
  put(object, "rss_peak_mib", job.rss_peak_mib);
  if (!job.error.empty()) object["error"] = job.error;
  if (job.stopped) object["stopped"] = true;
  return dump(object);
}

Job decode_job(std::string_view payload) {
  return decode<Job>(payload, [](const json& object, Job& job) {
    get(object, "command", job.command);
    get(object, "environment", job.environment);
    get_labels(object, job.labels);
    get(object, "directory", job.directory);
    get(object, "git_commit", job.git_commit);
    get(object, "attached_after_s", job.attached_after_s);
    get(object, "rank", job.rank);
    get(object, "lineage", job.lineage);
    get(object, "cpus", job.cpus);
    get(object, "memory_limit_mib", job.memory_limit_mib);
    get(object, "oom_kills", job.oom_kills);
    get(object, "price_per_gpu_hour", job.rates.price_per_gpu_hour);
    get(object, "carbon_g_per_kwh", job.rates.carbon_g_per_kwh);
    get(object, "hang_after_s", job.hang_after_s);
    get(object, "workload", job.rule_options.workload);
    get(object, "ignore", job.rule_options.ignored);
    get(object, "instrumented", job.is_instrumented);
    get(object, "instrumented_steps", job.has_instrumented_steps);
    get(object, "counts", job.counts);
    job.counts.resize(std::min(job.counts.size(), kCountMetrics.size()));
    get(object, "server", job.server);
    get(object, "exit_code", job.exit_code);
    get(object, "signal", job.signal);
    get(object, "stop_signal", job.stop_signal);
    get(object, "cpu_s", job.cpu_s);
    get(object, "rss_peak_mib", job.rss_peak_mib);
    get(object, "error", job.error);
    get(object, "stopped", job.stopped);
  });
}

std::string encode(const Event& event) {
  json object{{"time_ms", on_tape(event.time_ms)},
              {"kind", event.kind},
              {"source", event.source},
              {"message", event.message}};
  put(object, "code", event.code);
  put(object, "count", event.count);
  return dump(object);
}

Event decode_event(std::string_view payload) {
  return decode<Event>(payload, [](const json& object, Event& event) {
    event.time_ms = bounded(object, "time_ms", kLongestTime);
    event.source = static_cast<SourceId>(bounded(object, "source", kLastSource));
    get(object, "kind", event.kind);
    get(object, "message", event.message);
    get(object, "code", event.code);
    get(object, "count", event.count);
  });
}

std::string encode(const Ending& ending) {
  json object{{"time_ms", on_tape(ending.time_ms)}};
  if (ending.overhead) {
    json calls = json::object();
    for (const auto& [name, cost] : ending.overhead->calls) {
      calls[name] = {
          {"count", cost.count}, {"total_s", cost.total_s}, {"longest_s", cost.longest_s}};
    }
    object["overhead"] = {{"cpu_s", ending.overhead->cpu_s},
                          {"interval_ms", ending.overhead->interval_ms},
                          {"calls", calls}};
  }
  return dump(object);
}

Ending decode_ending(std::string_view payload) {
  return decode<Ending>(payload, [](const json& object, Ending& ending) {
    ending.time_ms = bounded(object, "time_ms", kLongestTime);
    if (!has(object, "overhead")) return;
    const json& spent = object["overhead"];
    Overhead& overhead = ending.overhead.emplace();
    get(spent, "cpu_s", overhead.cpu_s);
    overhead.interval_ms = bounded(spent, "interval_ms", kLongestTime);
    for (const auto& call : spent.at("calls").items()) {
      CallCost& cost = overhead.calls[call.key()];
      cost.count = bounded(call.value(), "count", kLongestTime);
      get(call.value(), "total_s", cost.total_s);
      get(call.value(), "longest_s", cost.longest_s);
    }
  });
}

std::string encode(const ProcessInfo& process) {
  json object{{"time_ms", on_tape(process.time_ms)}, {"pid", process.pid}};
  if (process.uid != kUnknownUser) object["uid"] = process.uid;
  put(object, "user", process.user);
  if (!process.command.empty()) object["command"] = process.command;
  put(object, "started_unix_ms", process.started_unix_ms);
  return dump(object);
}

ProcessInfo decode_process(std::string_view payload) {
  return decode<ProcessInfo>(payload, [](const json& object, ProcessInfo& process) {
    process.time_ms = bounded(object, "time_ms", kLongestTime);
    process.pid = static_cast<std::uint32_t>(bounded(object, "pid", UINT32_MAX));
    if (has(object, "uid")) process.uid = static_cast<UserId>(bounded(object, "uid", UINT32_MAX));
    get(object, "user", process.user);
    get(object, "command", process.command);
    get(object, "started_unix_ms", process.started_unix_ms);
  });
}

std::string encode(const RunDigest& digest, std::uint64_t stamp) {
  json object{{"writer", kWriter},
              {"stamp", stamp},
              {"command", digest.command},
              {"started_unix_ms", digest.started_unix_ms},
              {"simulated", digest.simulated},
              {"figures", json::object()}};
  put_labels(object, digest.labels);
  for (const auto& [key, text] : kDigestTexts) put(object, key, digest.*text);
  put(object, "exit_code", digest.exit_code);
  put(object, "signal", digest.signal);
  for (const auto& [name, of] : digest.figures)
    object["figures"][name] = {of.value, of.is_estimate, of.is_doubtful};
  return dump(object);
}

std::optional<RunDigest> decode_digest(std::string_view payload, std::uint64_t stamp) {
  return decode<std::optional<RunDigest>>(payload, [&](const json& object, auto& fact) {
    if (object.at("writer") != kWriter || object.at("stamp") != stamp) return;
    RunDigest& digest = fact.emplace();
    get_labels(object, digest.labels);
    get(object, "command", digest.command);
    for (const auto& [key, text] : kDigestTexts) get(object, key, digest.*text);
    get(object, "exit_code", digest.exit_code);
    get(object, "signal", digest.signal);
    get(object, "started_unix_ms", digest.started_unix_ms);
    get(object, "simulated", digest.simulated);
    for (const auto& [name, of] : object.at("figures").get_ref<const json::object_t&>())
      digest.figures[name] = {value_of<double>(of.at(0)), of.at(1), of.at(2)};
  });
}

}  // namespace gputape::tape

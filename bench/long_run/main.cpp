// Writes a long made-up run quickly: as the recorder would, or as nvidia-smi would.

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/files/output_file.hpp"
#include "os/system/clock.hpp"
#include "tape/writer.hpp"
#include "training.hpp"

namespace gputape::bench {
namespace {

constexpr Millis kSecondMs = 1000;

struct Request {
  std::string path;
  int gpus = 8;
  double hours = 1;
  bool is_starved = false;
  bool has_stacks = false;

  Millis length_ms() const { return static_cast<Millis>(hours * 3600) * kSecondMs; }
};

Request parse_request(std::span<char*> words) {
  Request request;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (word == "--gpus" && i + 1 < words.size()) {
      request.gpus = parse_number<int>(words[++i]).value_or(0);
    } else if (word == "--hours" && i + 1 < words.size()) {
      request.hours = parse_number<double>(words[++i]).value_or(0);
    } else if (word == "--starved") {
      request.is_starved = true;
    } else if (word == "--stacks") {
      request.has_stacks = true;
    } else {
      request.path = request.path.empty() && !word.starts_with('-') ? word : "?";
    }
  }
  const bool is_named = request.path.ends_with(".tape") || request.path.ends_with(".csv");
  const bool has_length = request.hours > 0 && request.hours < 1e5;
  if (!is_named || !has_length || request.gpus < 1 || request.gpus > 128) {
    throw UsageError(
        "usage: make-tape FILE.tape|FILE.csv [--gpus 1..128] [--hours H] [--starved] [--stacks]");
  }
  return request;
}

void write_log(std::vector<Training>& gpus, Millis length_ms, os::OutputFile& out) {
  out.write(
      "timestamp, index, utilization.gpu [%], utilization.memory [%], memory.used [MiB], "
      "power.draw [W], temperature.gpu\n");
  std::string second;
  std::string line;
  for (Millis tick_ms = 0; tick_ms < length_ms; tick_ms += kTickMs) {
    if (tick_ms % kSecondMs == 0) {
      second = os::iso_utc(kStartUnixMs + tick_ms).substr(0, 19);
      std::replace(second.begin(), second.end(), '-', '/');
      std::replace(second.begin(), second.end(), 'T', ' ');
    }
    for (size_t gpu = 0; gpu < gpus.size(); ++gpu) {
      const GpuState now = gpus[gpu].next_tick();
      line.clear();
      fmt::format_to(
          std::back_inserter(line), FMT_COMPILE("{}.{:03}, {}, {}, {}, {}, {}.{:02}, {}\n"), second,
          now.time_ms % kSecondMs, gpu, now.utilization_pct, now.memory_busy_pct,
          now.memory_used_mib, now.power_cw / 100, now.power_cw % 100, now.temperature_c);
      out.write(line);
    }
  }
}

void write_facts(tape::TapeWriter& tape, int gpus) {
  tape.write(Driver{"590.48.01", "make-tape", true});
  for (int gpu = 0; gpu < gpus; ++gpu) {
    DeviceInfo device;
    device.source = static_cast<SourceId>(gpu + 1);
    device.index = device.cuda_index = gpu;
    device.uuid = fmt::format("GPU-00000000-0000-0000-0000-{:012}", gpu);
    device.name = "NVIDIA H100 80GB HBM3";
    device.power_reading = "instant";
    device.job_memory_method = JobMemoryMethod::process;
    device.used_by_job = true;
    device.missing[Metric::fan_pct] = "not supported";
    tape.write(device);
  }
}

void add_fast_readings(tape::TapeWriter& tape, SourceId source, const GpuState& now) {
  using enum Metric;
  const auto add = [&](Metric metric, Stored value) {
    tape.add({source, metric}, {now.time_ms, value, kTickMs});
  };
  add(utilization_pct, now.utilization_pct);
  add(memory_busy_pct, now.memory_busy_pct);
  add(memory_used_mib, now.memory_used_mib);
  add(memory_free_mib, kMemoryTotalMib - 479 - now.memory_used_mib);
  add(memory_total_mib, kMemoryTotalMib);
  add(power_w, now.power_cw);
}

void add_slow_readings(tape::TapeWriter& tape, SourceId source, const GpuState& now,
                       Stored energy_mj) {
  using enum Metric;
  const auto add = [&](Metric metric, Stored value) {
    tape.add({source, metric}, {now.time_ms, value, kSecondMs});
  };
  add(power_limit_w, Stored{kPowerLimitW} * 100);
  add(temperature_c, now.temperature_c);
  add(memory_temperature_c, now.temperature_c + 6);
  add(sm_clock_mhz, now.sm_clock_mhz);
  add(memory_clock_mhz, 2'619);
  add(job_memory_mib, now.memory_used_mib - 4);
  add(job_utilization_pct, now.utilization_pct);
  add(sm_active_pct, Stored{now.utilization_pct} * 8);
  add(sm_occupancy_pct, Stored{now.utilization_pct} * 3);
  add(tensor_active_pct, Stored{now.memory_busy_pct} * 11);
  add(dram_active_pct, Stored{now.memory_busy_pct} * 9);
  add(pcie_tx_mib_per_s, now.utilization_pct + now.power_cw % 16);
  add(pcie_rx_mib_per_s, 9 * now.utilization_pct + now.power_cw % 64);
  add(power_throttled_pct, now.is_capped ? 10 : 0);
  add(thermal_throttled_pct, 0);
  add(energy_j, energy_mj);
  add(clock_event_reasons, now.is_capped ? 4 : 0);
  add(memory_rise_mib, now.memory_used_mib - 4);
  add(other_processes, 0);
}

// One of some thousand stacks of 30 frames, or a save while the GPU idles.
void add_stack(tape::TapeWriter& tape, SourceId gpu, const GpuState& now, Millis time_ms) {
  const std::string torch = "/env/lib/python3.12/site-packages/torch/";
  const int place = now.power_cw % 2000;
  Stack stack{{torch + "serialization.py", "save", 900}};
  if (now.utilization_pct > 0) {
    stack.assign(28, {torch + "nn/modules/module.py", "_call_impl", 1750});
    stack[0].line = place % 40;
    stack[4] = {"model.py", fmt::format("forward_{}", place / 40), 20};
  }
  stack.insert(stack.end(), {{"train.py", "train", 40}, {"train.py", "<module>", 90}});
  tape.add(
      StackSample{time_ms, kSecondMs, {100 + gpu, 99, 100 + gpu, true, gpu}, std::move(stack)});
}

void write_tape(std::vector<Training>& gpus, const Request& request, os::OutputFile& out) {
  const Millis length_ms = request.length_ms();
  const auto sink = [&](std::string_view bytes, tape::RecordType /*type*/) {
    out.write(bytes);
    return true;
  };
  tape::TapeWriter tape(sink, tape::new_header("nvml", "node1", kStartUnixMs));
  write_facts(tape, static_cast<int>(gpus.size()));
  Job job;
  job.command = {"python", "train.py"};
  job.cpus = 64;
  tape.write(job);
  std::vector<Stored> energy_mj(gpus.size());
  const auto cpu_cs_at = [&](Millis time_ms) { return time_ms / 10 * std::ssize(gpus); };
  for (Millis tick_ms = 0; tick_ms < length_ms; tick_ms += kTickMs) {
    const bool is_slow_tick = tick_ms % kSecondMs == 0;
    Stored job_mib = 0;
    for (SourceId gpu = 0; gpu < gpus.size(); ++gpu) {
      const GpuState now = gpus[gpu].next_tick();
      if (tick_ms > 0) energy_mj[gpu] += now.power_cw * kTickMs / 100;
      job_mib += now.memory_used_mib - 4;
      add_fast_readings(tape, gpu + 1, now);
      if (is_slow_tick) add_slow_readings(tape, gpu + 1, now, energy_mj[gpu]);
      if (is_slow_tick && request.has_stacks) add_stack(tape, gpu, now, tick_ms);
    }
    if (!is_slow_tick) continue;
    tape.add({kHost, Metric::job_memory_mib}, {tick_ms, job_mib, kSecondMs});
    tape.add({kHost, Metric::memory_rise_mib}, {tick_ms, job_mib, kSecondMs});
    tape.add({kHost, Metric::job_cpu_s}, {tick_ms, cpu_cs_at(tick_ms), kSecondMs});
    tape.add({kHost, Metric::job_rss_mib}, {tick_ms, 9'000 * std::ssize(gpus), kSecondMs});
    tape.add({kHost, Metric::job_read_mib}, {tick_ms, 12 * tick_ms, kSecondMs});
    tape.flush();
  }
  job.exit_code = 0;
  job.cpu_s = static_cast<double>(cpu_cs_at(length_ms)) / 100;
  tape.write(job);
  tape.finish({length_ms});
}

void make(const Request& request) {
  std::vector<Training> gpus;
  gpus.reserve(static_cast<size_t>(request.gpus));
  for (int gpu = 0; gpu < request.gpus; ++gpu) gpus.emplace_back(gpu, request.is_starved);
  os::OutputFile out(request.path);
  if (request.path.ends_with(".csv")) {
    write_log(gpus, request.length_ms(), out);
  } else {
    write_tape(gpus, request, out);
  }
  out.commit();
}

}  // namespace
}  // namespace gputape::bench

int main(int count, char** words) {
  try {
    gputape::bench::make(gputape::bench::parse_request({words + 1, words + count}));
    return 0;
  } catch (const std::exception& error) {
    std::fputs((std::string("make-tape: ") + error.what() + "\n").c_str(), stderr);
    return 1;
  }
}

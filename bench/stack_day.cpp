// A day of stacks in simulated time, through the recorder's own pacer and tape. For each job it
// prints a line: its name, the bytes that stacks took, and the samples of one rank's main thread.

#include <fmt/format.h>

#include <iostream>

#include "recorder/stacks/pacer.hpp"
#include "recorder/storage/recording.hpp"

namespace {

using namespace gputape;
using recorder::Tier;

constexpr Millis kDayMs = 86'400'000;
constexpr int kRanks = 8;
constexpr int kDepth = 40;

struct DayJob {
  const char* name;
  bool gpu_waits;
  int workers;
  bool is_always_new;  // no stack comes twice
};

struct DayThread {
  PythonThread identity;
  bool is_rank;
  bool moves;
  recorder::Motion motion = {};
};

std::vector<DayThread> threads_of(const DayJob& job) {
  std::vector<DayThread> threads;
  for (int process = 0; process < kRanks + job.workers; ++process) {
    const auto pid = static_cast<std::uint32_t>(100'000 + process);
    const bool is_rank = process < kRanks;
    for (std::uint32_t thread = 0; thread < (is_rank ? 4 : 2); ++thread) {
      threads.push_back({{pid, 99'999, pid + 1000 * thread, thread == 0, process % kRanks},
                         is_rank,
                         thread < (is_rank ? 2 : 1)});
    }
  }
  return threads;
}

void record_day(const DayJob& job) {
  recorder::Recording recording([](std::string_view, tape::RecordType) { return true; });
  recorder::Pacer pacer(1);
  std::minstd_rand random(1);
  std::vector<DayThread> threads = threads_of(job);
  StackSample sample;
  for (int depth = 0; depth < kDepth; ++depth) {
    sample.stack.push_back({fmt::format("/env/lib/python3.12/site-packages/torch/{}.py", depth),
                            fmt::format("forward_{}", depth), 100});
  }
  std::int64_t main_samples = 0;
  Millis written_ms = 0;
  for (Millis now_ms = 0; now_ms < kDayMs;) {
    for (; written_ms <= now_ms; written_ms += 1000) {
      recording.add({1, Metric::power_w}, 300, written_ms, 1000);
      recording.flush();
    }
    const auto weights_ms = pacer.advance(now_ms);
    recorder::Pacer::Conditions now{job.gpu_waits, std::nullopt};
    for (const Tier tier : recorder::kTiers) {
      for (DayThread& thread : threads) {
        if (pacer.tier_of(thread.motion, thread.is_rank, thread.identity.is_main) != tier) continue;
        ++now.threads[tier];
        if (weights_ms[tier] == 0) continue;
        const auto place = thread.moves ? random() % (job.is_always_new ? 1'000'000 : 400) : 0;
        sample.stack[job.is_always_new ? kDepth - 1 : 10].line = static_cast<int>(place);
        thread.motion.take(now_ms, place);
        sample = {now_ms, weights_ms[tier], thread.identity, std::move(sample.stack)};
        recording.add(sample);
        main_samples += &thread == threads.data() ? 1 : 0;
      }
    }
    now.bytes = recording.stack_bytes();
    now_ms = pacer.plan(now);
  }
  std::cout << job.name << '\t' << recording.stack_bytes() << '\t' << main_samples << '\n';
}

}  // namespace

int main() try {
  record_day({"working", false, 0, false});
  record_day({"idling", true, 0, false});
  record_day({"idling, with 64 workers", true, 64, false});
  record_day({"idling, and no stack comes twice", true, 0, true});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

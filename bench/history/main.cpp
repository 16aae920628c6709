// make-history: what `record --keep` would write of the simulated machine, in virtual time.

#include <fmt/format.h>

#include <cstdio>

#include "base/text.hpp"
#include "bench/findings/nvidia_alone.hpp"
#include "bench/findings/virtual_clock.hpp"
#include "os/files/output_file.hpp"
#include "recorder/sampling/sampler.hpp"

namespace gputape::scenarios {
namespace {

void make_history(const std::string& folder, Millis length_ms, Millis interval_ms) {
  constexpr Millis kSegmentMs = 7 * 86'400'000 / 24;
  std::optional<os::OutputFile> file;
  int segments = 0;
  const auto sink = [&](std::string_view bytes, tape::RecordType /*type*/) {
    if (bytes.starts_with(tape::kTapeMagic)) {
      if (file) file->commit();
      file.emplace(fmt::format("{}/{:04}.tape", folder, segments++));
    }
    file->write(bytes);
    return true;
  };
  set_virtual_time(0);
  recorder::Recording recording(sink, os::kMachineClock, kSegmentMs);
  link::RecordingRequest request;
  request.storage = link::Storage::history;
  request.interval_ms = interval_ms;
  recorder::Sampler sampler(nvidia_alone(), request, nullptr, recording,
                            [](const link::Message& /*to_owner*/) {});
  std::mutex mutex;
  recorder::SamplerThread thread(os::kMachineClock);
  thread.lock = std::unique_lock(mutex);
  recorder::BackendSampler& backend = sampler.backends().front();
  backend.open(thread);
  if (!sampler.choose(backend)) throw Error(backend.failure());
  for (Millis time_ms = 0; time_ms <= length_ms; time_ms += interval_ms) {
    set_virtual_time(to_seconds(time_ms));
    sampler.sample(backend, thread, {time_ms});
    recording.end_tick();
    if (time_ms % 1000 == 0) recording.flush();
  }
  recording.finish({});
  file->commit();
}

}  // namespace
}  // namespace gputape::scenarios

int main(int argc, char** argv) {
  using gputape::Millis;
  const auto number = [&](int i) { return gputape::parse_number<Millis>(argv[i]).value_or(0); };
  if (argc != 4 || number(2) <= 0 || number(3) <= 0) {
    std::fputs("usage: make-history FOLDER HOURS INTERVAL_MS\n", stderr);
    return 2;
  }
  try {
    gputape::scenarios::make_history(argv[1], number(2) * 3'600'000, number(3));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "make-history: %s\n", error.what());
    return 1;
  }
}

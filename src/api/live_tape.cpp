#include "api/live_tape.hpp"

#include "api/inputs/inputs.hpp"
#include "base/error.hpp"

namespace gputape::api {

std::string fresh_tape_path(link::Connection& link) {
  std::string path = link.sync();
  return !path.empty() || link.readings() != nullptr ? path : link.known_path();
}

analysis::TapeSet open_live_tape(const std::string& path) {
  if (path.empty())
    throw Error("there is no tape to read: nothing was recorded, or its disk does not answer");
  analysis::TapeSet tapes = set_of(tape::TapeReader(path, 0));
  tapes.note_running(0);
  return tapes;
}

std::optional<TimeRange> range_on_tape(link::Connection& link, std::int64_t from_ns,
                                       std::int64_t to_ns) {
  const auto origin = link.origin();
  if (!origin) return std::nullopt;
  const auto on_tape = [&](std::int64_t ns) {
    return std::max<Millis>(0, (ns - nanos_of(*origin)) / 1'000'000);
  };
  return TimeRange{on_tape(from_ns), on_tape(to_ns)};
}

Gpu public_gpu(const DeviceInfo& device, const std::string& host, bool simulated) {
  return {
      device.host_or(host), device.index, device.mig_index, device.cuda_index,        device.uuid,
      device.name,          simulated,    device.vendor,    device.power_includes_cpu};
}

}  // namespace gputape::api

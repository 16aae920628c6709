#include "sim/model/replay_parser.hpp"

#include "sim/model/scenario.hpp"

namespace gputape::sim {

Replay read_replay(JsonObject& object, const std::string& folder) {
  object.require("trace");
  std::string path = object.text("trace");
  if (!path.starts_with('/')) path.insert(0, folder);
  const Stretch stretch{object.number("from_s", 0, 0, kMaxSeconds),
                        object.number("speed", 1, 0, 1000)};
  if (stretch.speed < 0.01) object.fail_expecting("speed", "a number from 0.01 to 1000");
  const double until_s = object.number("until_s", kNever, 0, kMaxSeconds);
  if (until_s <= stretch.from_s) object.fail("until_s", "must be later than from_s");
  object.reject_unknown_keys();

  Trace trace;
  try {
    trace = read_trace(path, stretch);
  } catch (const std::runtime_error& error) {
    object.fail("trace", path + ": " + error.what());
  }
  if (trace.last_s == 0) object.fail("trace", path + " needs rows at two times or more");
  if (trace.gpus.size() > kMaxGpus) object.fail("trace", path + " has more than 64 GPUs");
  if (stretch.from_s >= trace.last_s) {
    object.fail("from_s",
                "must be before the trace's end, at " + nlohmann::json(trace.last_s).dump() + " s");
  }
  const double end_s = stretch.scenario_s(std::min(until_s, trace.last_s));
  for (GpuTrace& gpu : trace.gpus) {
    gpu.has_energy_counter = !gpu[Column::kPower].empty() && !gpu[Column::kPower].has_gap(0, end_s);
  }
  return {std::move(trace.gpus), end_s};
}

}  // namespace gputape::sim

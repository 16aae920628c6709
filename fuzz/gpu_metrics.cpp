// The input is an AMD card's file `gpu_metrics`.

#include "sources/amd/gpu_metrics.hpp"

#include <cmath>
#include <string>

#include "target.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  using gputape::fuzz::require;
  using gputape::sources::amd::decode_gpu_metrics;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const auto metrics = decode_gpu_metrics(bytes);
  if (!metrics) return 0;
  const size_t own_size = data[0] | static_cast<size_t>(data[1]) << 8;
  require(own_size <= size, "a table that is cut short is refused");
  for (const auto& value :
       {metrics->busy_pct, metrics->memory_busy_pct, metrics->power_w, metrics->energy_j}) {
    require(!value || (metrics->is_known && std::isfinite(*value) && *value >= 0),
            "a reading is a number, and comes only from a known version");
  }
  require(metrics->is_known || (metrics->die_busy_pct.empty() && !metrics->throttle_counters &&
                                !metrics->is_power_throttled),
          "an unknown version tells nothing");
  const auto alone = decode_gpu_metrics(std::string(bytes.substr(0, own_size)));
  require(
      alone && alone->energy_j == metrics->energy_j && alone->die_busy_pct == metrics->die_busy_pct,
      "what follows a table changes nothing");
  return 0;
}

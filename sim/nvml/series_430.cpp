// A 430-series driver, which has nothing beyond the common calls.
#include "sim/nvml/driver.hpp"

namespace gputape::sim {

const DriverSeries& driver_series() {
  static constexpr DriverSeries kSeries{"430.64", 10010, false};
  return kSeries;
}

}  // namespace gputape::sim

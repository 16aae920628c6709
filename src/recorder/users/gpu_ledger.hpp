#pragma once

#include "model/machine/usage.hpp"
#include "recorder/attribution/attribution.hpp"

namespace gputape::recorder {

// Each process's utilization, as it was last asked for.
struct LastLoads {
  Millis time_ms = -1;
  std::optional<std::map<std::uint32_t, double>> utilization_pct;  // nothing if it is not told
};

// One GPU after a tick.
struct GpuLook {
  SourceId source = kHost;
  std::span<const Occupant> occupants;
  const LastLoads* loads = nullptr;
  std::optional<double> utilization_pct;
  std::optional<double> power_w;
  std::optional<double> energy_j;  // a running total
};

// Divides one GPU's time and energy among the users of the processes that hold it.
class GpuLedger {
 public:
  // The time since the previous look goes to those who were there then. Gives whether that has
  // settled who computed, which `must_settle` forces.
  bool take(const GpuLook& look, Millis now_ms, Millis interval_ms, bool must_settle);

  // When it last computed here, or may have. Nothing if it is not here.
  std::optional<Millis> active_ms(std::uint32_t pid) const;

  // Its mean since the last drain().
  std::optional<double> utilization_pct(std::uint32_t pid) const;

  // Moves what has been settled to those accounts.
  void drain(SourceId source, Usage& usage);

 private:
  struct Mean {
    double sum = 0;
    double weight = 0;

    void add(std::optional<double> value, double more);
    std::optional<double> value() const;
  };

  struct Holder {
    Occupant occupant;
    bool is_here = true;
    Millis active_ms = 0;
    double held_ms = 0;  // its share of the open window
    Mean utilization_pct = {};
  };

  // Since it was last settled who computed.
  struct Window {
    Millis from_ms = 0;
    Mean utilization_pct = {};
    Mean held = {};  // the share of its energy that somebody is charged
  };

  struct Sums {
    double held_ms = 0;
    double idle_ms = 0;
    double unjudged_ms = 0;
    double unmetered_ms = 0;
    double energy_j = 0;
  };

  void count_time(const GpuLook& look, double length_ms);
  void count_energy(const GpuLook& look, double length_ms);
  void settle(const LastLoads& loads, Millis now_ms, bool is_metered);
  std::optional<std::map<std::uint32_t, double>> loads_in_window(const LastLoads& loads) const;

  std::map<std::uint32_t, Holder> holders_;
  std::optional<Millis> looked_ms_;
  Window window_;
  double unsettled_j_ = 0;
  std::optional<double> counter_j_;
  double since_counter_j_ = 0;  // by power
  std::map<UserId, Sums> sums_;
};

}  // namespace gputape::recorder

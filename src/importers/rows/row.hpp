#pragma once

// What a line of a log is reduced to.

#include <span>

#include "importers/formats/columns.hpp"
#include "importers/input/notes.hpp"
#include "importers/input/timestamp.hpp"

namespace gputape::importers {

// What a row says of its GPU, by Label: empty where it does not.
struct GpuLabels {
  std::array<std::string, kLabelCount> texts;
  size_t number = 0;  // among the different labels of a log

  const std::string& operator[](Label label) const { return texts[static_cast<size_t>(label)]; }

  // Whether they tell one GPU of a machine from another.
  bool identify() const {
    return !(*this)[Label::index].empty() || !(*this)[Label::uuid].empty() ||
           !(*this)[Label::bus_id].empty();
  }
};

inline constexpr std::string_view kOutOfRange = "outside the valid range";
inline constexpr std::string_view kFarOverLimit = "impossibly far over the power limit";

struct Reading {
  Metric metric{};
  Stored value = 0;
  std::string_view problem;  // why there is no value; empty if there is one

  bool is_of_host() const { return info(metric).role == MetricRole::host; }
};

// Labels and problems are owned by the reader that made the row.
struct LogRow {
  LineNumber line = 0;
  bool after_header = false;
  bool day_first_likely = false;  // the file is saved as is usual where dates open with the day
  bool is_of_dmon = false;
  bool after_stray_line = false;  // which might have been a row
  bool is_stand_in = false;  // an error in the place of a GPU's row, with no time and no readings
  std::optional<Timestamp> stamp;
  const GpuLabels* labels = nullptr;
  PowerReading power = PowerReading::unknown;
  std::vector<Reading> readings;

  // Set on the way to the tape.
  std::optional<Millis> unix_ms;
  std::optional<size_t> gpu;

  // Readings are in the metric table's order, which ends with the host's.
  bool is_of_gpu() const { return readings.empty() ? is_stand_in : !readings.front().is_of_host(); }
  bool is_of_host() const { return !readings.empty() && readings.back().is_of_host(); }
};

}  // namespace gputape::importers

#pragma once

// Splits a column's name into the words that gputape knows, and its unit.

#include <cstdint>
#include <optional>
#include <string_view>

#include "importers/input/cells.hpp"

namespace gputape::importers {

// What a name speaks of, a bit for each. Several words may share one.
using Terms = std::uint64_t;

namespace term {
enum : Terms {  // NOLINT(performance-enum-size): they are joined into Terms
  gpu = 1ULL << 0,
  host = 1ULL << 1,
  ram = 1ULL << 2,  // the host's, unless the name says GPU too
  memory = 1ULL << 3,
  utilization = 1ULL << 4,
  load = 1ULL << 5,
  usage = 1ULL << 6,
  used = 1ULL << 7,
  free = 1ULL << 8,
  total = 1ULL << 9,
  power = 1ULL << 10,
  limit = 1ULL << 11,
  energy = 1ULL << 12,
  temperature = 1ULL << 13,
  fan = 1ULL << 14,
  speed = 1ULL << 15,
  clock = 1ULL << 16,
  sm = 1ULL << 17,
  graphics = 1ULL << 18,
  tensor = 1ULL << 19,
  dram = 1ULL << 20,
  active = 1ULL << 21,
  occupancy = 1ULL << 22,
  pcie = 1ULL << 23,
  nvlink = 1ULL << 24,
  sent = 1ULL << 25,
  received = 1ULL << 26,
  throttle = 1ULL << 27,
  reasons = 1ULL << 28,
  time = 1ULL << 29,
  epoch = 1ULL << 30,
  utc = 1ULL << 31,
  elapsed = 1ULL << 32,
  index = 1ULL << 33,
  id = 1ULL << 34,
  name = 1ULL << 35,
  model = 1ULL << 36,
  uuid = 1ULL << 37,
  bus = 1ULL << 38,
  node = 1ULL << 39,
  process = 1ULL << 40,
  unknown = 1ULL << 41,  // any other word, or units that make no sense together
};
}  // namespace term

struct NameWords {
  Terms terms = 0;
  std::optional<Unit> unit;
  std::optional<int> gpu;  // the 1 of "gpu1_util"

  bool has(Terms any) const { return (terms & any) != 0; }
};

// Words come in any case and order, and may be joined, as in "memUsedMB".
NameWords words_of(std::string_view name);

}  // namespace gputape::importers

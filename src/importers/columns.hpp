#pragma once

// What the columns of a log mean, from its header.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/metric.hpp"

namespace gputape {

enum class CellForm : std::uint8_t {
  quantity,
  mask,
  reasons,  // a mask of clock event reasons, of which `MetricColumn::bits` count as 100%
  active,   // one reason: 100% if it or another of the same metric is active
};

enum class PowerReading : std::uint8_t { unknown, instant, usual };

struct MetricColumn {
  size_t place = 0;
  Metric metric{};
  CellForm form = CellForm::quantity;
  std::uint64_t bits = 0;
  PowerReading power = PowerReading::unknown;
  std::optional<double> factor = 1;  // for a cell with no unit; nothing if the header's is unknown
  bool has_fractions = false;        // even of MiB, so that "479.125" has no thousands
  std::optional<size_t> unless_active =
      std::nullopt;  // the place of a reason that explains this one
};

// The columns that say which GPU a row is of. `serial` and `pci.bus` are not among them: the GPUs
// of one board share the first, and those of a virtual machine the second.
enum class Label : std::uint8_t { host, index, uuid, bus_id, mig_index, name };
inline constexpr size_t kLabelCount = static_cast<size_t>(Label::name) + 1;

enum class Dialect : std::uint8_t { csv, dmon, dcgmi, json };

struct Layout {
  Dialect dialect = Dialect::csv;
  char separator = ',';
  bool prefixed = false;  // each line opens with a time that is no column
  bool wrapped = false;   // each line is one quoted cell of a spreadsheet
  bool sparse = false;    // gputape's export, where an empty cell means "not read then"
  size_t width = 0;       // without empty cells at the end
  std::optional<size_t> timestamp;
  std::optional<size_t> date;     // where the timestamp's column has only the time
  std::optional<size_t> elapsed;  // seconds, for a row with no timestamp
  std::optional<size_t> driver_version;
  std::optional<size_t> simulated;
  std::array<std::optional<size_t>, kLabelCount> labels;
  std::vector<MetricColumn> metrics;  // those of one metric are together, the best first
  std::vector<std::string> keys;      // of JSON

  bool has_times() const { return prefixed || timestamp || elapsed; }
  bool has(Label label) const { return labels[static_cast<size_t>(label)].has_value(); }
  bool names_gpus() const { return has(Label::index) || has(Label::uuid) || has(Label::bus_id); }
};

// Throws LogError if they are too many.
Layout layout_of(std::span<const std::string_view> names, Dialect dialect);

// Nothing if the line is not a header, as each line of JSON is. A header of some other query has no
// metrics.
std::optional<Layout> parse_header(std::string_view line);

// Where in a header's line the first known field's name begins, even in the middle of a cell.
size_t first_field_at(std::string_view line, char separator);

// What is inside the quotes of a wrapped line.
std::string_view unwrapped(std::string_view line);

}  // namespace gputape

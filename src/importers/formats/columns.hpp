#pragma once

// What the columns of a log mean, from its header.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/metric.hpp"

namespace gputape::importers {

enum class CellForm : std::uint8_t {
  quantity,
  mask,
  reasons,  // a mask of clock event reasons, of which `MetricColumn::bits` count as 100%
  active,   // one reason: 100% if it or another of the same metric is active
};

enum class PowerReading : std::uint8_t { unknown, instant, usual };

// The unit that is assumed where a home-made name states none, and people use several.
enum class UnitGuess : std::uint8_t { none, mib, percent, ratio };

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
  UnitGuess guess = UnitGuess::none;
  std::optional<int> gpu = std::nullopt;  // where a line holds several GPUs, as in "gpu1_util"
};

// The columns that say which GPU a row is of. `serial` and `pci.bus` are not among them: the GPUs
// of one board share the first, and those of a virtual machine the second.
enum class Label : std::uint8_t { host, index, uuid, bus_id, mig_index, name };
inline constexpr size_t kLabelCount = static_cast<size_t>(Label::name) + 1;

enum class Dialect : std::uint8_t { csv, dmon, dcgmi, json };

struct Layout {
  Dialect dialect = Dialect::csv;
  char separator = ',';
  bool prefixed = false;       // each line opens with a time that is no column
  bool wrapped = false;        // each line is one quoted cell of a spreadsheet
  bool sparse = false;         // gputape's export, where an empty cell means "not read then"
  bool is_stated = false;      // by --columns
  bool is_doubtful = false;    // its line may be no header: only a row under it can tell
  bool is_utc = false;         // so says the timestamp's name
  bool has_own_index = false;  // under a name such as "gpu", whose cells may be any label
  size_t width = 0;            // without empty cells at the end
  std::optional<size_t> timestamp;
  std::optional<size_t> date;     // where the timestamp's column has only the time
  std::optional<size_t> elapsed;  // for a row with no timestamp
  double elapsed_unit_s = 1;
  std::optional<size_t> driver_version;
  std::optional<size_t> simulated;
  std::array<std::optional<size_t>, kLabelCount> labels;
  std::vector<MetricColumn> metrics;  // those of one metric are together, the best first
  std::vector<std::string> names;     // as the log spells them
  std::vector<size_t> ambiguous;      // places that are unread as their names are unclear

  bool has_times() const { return prefixed || timestamp || elapsed; }
  std::optional<size_t> place_of(Label label) const { return labels[static_cast<size_t>(label)]; }
  bool has(Label label) const { return place_of(label).has_value(); }
  bool has_labels() const;
  bool numbers_gpus() const { return !metrics.empty() && metrics.front().gpu; }
  bool names_gpus() const {
    return has(Label::index) || has(Label::uuid) || has(Label::bus_id) || numbers_gpus();
  }

  // Whether nvidia-smi or dcgmi wrote it.
  bool is_nvidias() const;

  // For each column, whether anything is taken from it.
  std::vector<bool> read_places() const;
};

// By nvidia-smi's and gputape's own names alone. Throws LogError if they are too many.
Layout layout_of_fields(std::span<const std::string_view> names, Dialect dialect);

bool has_any_field(std::span<const std::string_view> names,
                   std::initializer_list<std::string_view> fields);

// What is read from a mask of clock event reasons.
std::array<MetricColumn, 3> columns_of_reasons();

}  // namespace gputape::importers

#include "importers/formats/monitor_formats.hpp"

#include <algorithm>
#include <span>

#include "base/text.hpp"
#include "importers/input/cells.hpp"

namespace gputape::importers {
namespace {

struct MonitorColumn {
  std::string_view name;   // in lower case
  std::string_view field;  // as a CSV header would have it
  double factor = 1;
};

constexpr double kPerMib = 1.0 / (1 << 20);

constexpr auto kDmonColumns = std::to_array<MonitorColumn>({
    {"date", "date"},
    {"time", "time"},
    {"gpu", "index"},
    {"pwr", "power.draw"},
    {"temp", "temperature_c"},
    {"gtemp", "temperature_c"},
    {"mtemp", "memory_temperature_c"},
    {"sm", "utilization_pct"},
    {"mem", "memory_busy_pct"},
    {"mclk", "memory_clock_mhz"},
    {"pclk", "sm_clock_mhz"},
    {"pviol", "power_throttled_pct"},
    {"tviol", "thermal_throttled_pct", 100},  // 0 or 1
    {"fb", "memory_used_mib"},
    {"rxpci", "pcie_rx_mib_per_s"},
    {"txpci", "pcie_tx_mib_per_s"},
    {"smutil", "sm_active_pct"},
    {"smocc", "sm_occupancy_pct"},
    {"mmaact", "tensor_active_pct"},
    {"dram", "dram_active_pct"},
    {"pcirx", "pcie_rx_mib_per_s"},
    {"pcitx", "pcie_tx_mib_per_s"},
    {"nvlrx", "nvlink_rx_mib_per_s"},
    {"nvltx", "nvlink_tx_mib_per_s"},
});

// Where two give one metric, nvidia-smi's name is preferred to gputape's.
constexpr auto kDcgmiColumns = std::to_array<MonitorColumn>({
    {"entity", "index"},
    {"gpu", "index"},
    {"uuid#", "uuid"},
    {"dvnam", "name"},
    {"drver", "driver_version"},
    {"gputl", "utilization.gpu"},
    {"gract", "utilization_pct", 100},
    {"mcutl", "memory_busy_pct"},
    {"fbusd", "memory_used_mib"},
    {"fbfre", "memory_free_mib"},
    {"fbttl", "memory_total_mib"},
    {"power", "power.draw"},
    {"powinst", "power.draw.instant"},
    {"eplmt", "power_limit_w"},
    {"tmptr", "temperature_c"},
    {"mmtmp", "memory_temperature_c"},
    {"fansp", "fan_pct"},
    {"smclk", "sm_clock_mhz"},
    {"mmclk", "memory_clock_mhz"},
    {"smact", "sm_active_pct", 100},
    {"smocc", "sm_occupancy_pct", 100},
    {"tenso", "tensor_active_pct", 100},
    {"drama", "dram_active_pct", 100},
    {"pcitx", "pcie_tx_mib_per_s", kPerMib},
    {"pcirx", "pcie_rx_mib_per_s", kPerMib},
    {"nvltx", "nvlink_tx_mib_per_s", kPerMib},
    {"nvlrx", "nvlink_rx_mib_per_s", kPerMib},
});

// `dmon --format csv` adds commas, and a spreadsheet other marks. No cell of dmon's holds any.
bool parts_words(Dialect dialect, char letter) {
  return letter == ' ' || letter == '\t' || letter == '"' ||
         (dialect == Dialect::dmon && (letter == ',' || letter == ';'));
}

void split_words(Dialect dialect, std::string_view line, std::vector<std::string_view>& words) {
  words.clear();
  for (size_t at = 0; at < line.size(); ++at) {
    const size_t begin = at;
    while (at < line.size() && !parts_words(dialect, line[at])) ++at;
    if (at > begin) words.push_back(line.substr(begin, at - begin));
  }
}

// Makes one cell of a word and the one before it.
void join_words(std::vector<std::string_view>& words, size_t second) {
  words[second - 1] = {words[second - 1].begin(), words[second].end()};
  words.erase(words.begin() + static_cast<std::ptrdiff_t>(second));
}

// dcgmi's columns are further apart than the words of "NVIDIA A100" or "Not Supported".
void join_phrases(std::vector<std::string_view>& words) {
  size_t kept = 0;
  for (size_t i = 1; i < words.size(); ++i) {
    if (words[i].begin() == words[kept].end() + 1) {
      words[kept] = {words[kept].begin(), words[i].end()};
    } else {
      words[++kept] = words[i];
    }
  }
  words.resize(kept + 1);
}

// A name that overflows its column leaves only one space before the next cell.
void join_name(const Layout& layout, std::vector<std::string_view>& words) {
  const std::optional<size_t> place = layout.labels[static_cast<size_t>(Label::name)];
  if (!place) return;
  // "Not Supported" has two words too.
  for (size_t i = 1; i < words.size(); ++i) {
    if (words[i - 1] == "Not") join_words(words, i);
  }
  while (words.size() > layout.width && words[*place + 1].begin() == words[*place].end() + 1)
    join_words(words, *place + 1);
}

bool is_units_line(std::string_view first_word) {
  return first_word == "ID" || first_word == "Id" || first_word == "#YYYYMMDD" ||
         first_word == "#HH:MM:SS" || first_word == "#Idx";
}

}  // namespace

std::optional<Layout> parse_monitor_header(std::string_view line) {
  std::vector<std::string_view> names;
  split_words(Dialect::dmon, line.substr(1), names);
  if (names.size() < 2) return std::nullopt;
  const bool is_dcgmi = names[0] == "Entity" || names[0] == "GPU";
  const auto has = [&](std::string_view name) {
    return std::count(names.begin(), names.end(), name) > 0;
  };
  // A comment's words are not set out in columns.
  const bool is_table =
      contains(line, "  ") || line.find_first_of(",;\t") != std::string_view::npos;
  const bool is_dmon =
      has("gpu") && (names[0] == "gpu" || names[0] == "Date" || names[0] == "Time");
  if (names[0] != "Entity" && !(is_table && (is_dcgmi || is_dmon))) return std::nullopt;

  using Table = std::span<const MonitorColumn>;
  const Table table = is_dcgmi ? Table(kDcgmiColumns) : Table(kDmonColumns);
  std::vector<std::string_view> fields(names.size(), "?");
  std::vector<double> factors(names.size(), 1);
  for (size_t place = 0; place < names.size() && !has("pid"); ++place) {
    const std::string name = ascii_lower(names[place]);
    for (const MonitorColumn& column : table) {
      if (column.name != name) continue;
      fields[place] = column.field;
      factors[place] = column.factor;
    }
  }
  Layout layout = layout_of_fields(fields, is_dcgmi ? Dialect::dcgmi : Dialect::dmon);
  layout.names.assign(names.begin(), names.end());
  const bool is_surely_one = names[0] == "Entity" || has("pid") || has("sbecc");
  if (layout.metrics.empty() && !is_surely_one) return std::nullopt;
  for (MetricColumn& column : layout.metrics) column.factor = factors[column.place];
  return layout;
}

bool split_monitor_row(const Layout& layout, std::string_view line,
                       std::vector<std::string_view>& cells) {
  split_words(layout.dialect, line, cells);
  const bool has_units = cells.size() > 1 && cells[0] == "#" && cells[1] == "Idx";
  if (cells.empty() || has_units || is_units_line(cells[0])) {
    cells.clear();
    return true;
  }
  const std::optional<size_t> index = layout.labels[static_cast<size_t>(Label::index)];
  if (layout.dialect == Dialect::dmon) {
    return index && starts_with_digit(cells[*index < cells.size() ? *index : 0]);
  }
  if (cells.size() > 1 && starts_with_digit(cells[1])) {
    if (is_dcgmi_instance(cells[0])) {
      join_words(cells, 1);
    } else if (cells[0] == "GPU") {
      cells.erase(cells.begin());
    }
  }
  if (cells.size() > layout.width) join_name(layout, cells);
  if (cells.size() > layout.width) join_phrases(cells);
  return starts_with_digit(cells[0]) || is_dcgmi_instance(cells[0]);
}

}  // namespace gputape::importers

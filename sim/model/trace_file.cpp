// Reads a trace from gputape's own CSV. Every other format is the importers' job.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <tuple>

#include "sim/model/text_file.hpp"
#include "sim/model/trace.hpp"

namespace gputape::sim {
namespace {

constexpr std::size_t kMaxTraceMib = 256;
constexpr double kLargestCell = 1e12;

using Cells = std::vector<std::string_view>;

// Quotes stay in a cell: only names have them, and those are only compared.
Cells split_cells(std::string_view line) {
  Cells cells;
  bool is_quoted = false;
  std::size_t start = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '"') is_quoted = !is_quoted;
    if (line[at] != ',' || is_quoted) continue;
    cells.push_back(line.substr(start, at - start));
    start = at + 1;
  }
  cells.push_back(line.substr(start));
  return cells;
}

std::string_view take_line(std::string_view& text) {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

double parse_cell(std::string_view name, std::string_view cell) {
  double value = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  const bool in_range = value >= 0 && value <= kLargestCell;
  if (error != std::errc() || end != cell.data() + cell.size() || !in_range) {
    throw std::runtime_error(std::string(name) + ": expected a number from 0 to 1e12");
  }
  return value;
}

class TraceTable {
 public:
  explicit TraceTable(std::string_view header) : names_(split_cells(header)) {
    if (time_ == names_.size() || index_ == names_.size()) {
      throw std::runtime_error(
          "no elapsed_s and index columns; convert it with: gputape report FILE --csv trace.csv");
    }
    for (std::size_t i = 0; i < places_.size(); ++i) places_[i] = place_of(kTraceColumns[i]);
  }

  void add_row(std::string_view line) {
    Cells cells = split_cells(line);
    if (cells.size() != names_.size()) {
      throw std::runtime_error("expected " + std::to_string(names_.size()) + " cells, got " +
                               std::to_string(cells.size()));
    }
    cells.emplace_back();  // stands for every column that the file lacks
    const double time_s = parse_cell("elapsed_s", cells[time_]);
    Rows& rows = rows_of(cells);
    if (time_s < rows.last_s) {
      throw std::runtime_error("elapsed_s goes back; sort each GPU's rows by time");
    }
    rows.last_s = time_s;
    for (std::size_t i = 0; i < places_.size(); ++i) {
      const std::string_view cell = cells[places_[i]];
      if (!cell.empty()) rows.readings[i].push_back({time_s, parse_cell(kTraceColumns[i], cell)});
    }
  }

  Trace to_trace(Stretch stretch) const {
    Trace trace;
    for (const auto& [key, rows] : gpus_) {
      GpuTrace& gpu = trace.gpus.emplace_back();
      for (std::size_t i = 0; i < gpu.series.size(); ++i) {
        gpu.series[i] = TraceSeries(static_cast<Column>(i), rows.readings[i], stretch);
      }
      trace.last_s = std::max(trace.last_s, rows.last_s);
    }
    return trace;
  }

 private:
  struct Rows {
    double last_s = 0;
    std::array<std::vector<TraceReading>, kTraceColumns.size()> readings;
  };

  std::size_t place_of(std::string_view name) const {
    return static_cast<std::size_t>(std::find(names_.begin(), names_.end(), name) - names_.begin());
  }

  Rows& rows_of(const Cells& cells) {
    const std::string_view index = cells[index_];
    if (index.find(':') != std::string_view::npos) {
      throw std::runtime_error("a MIG instance cannot be replayed; use a trace of whole GPUs");
    }
    return gpus_[{cells[host_], index.empty() ? 0 : parse_cell("index", index), cells[uuid_]}];
  }

  Cells names_;
  std::size_t time_ = place_of("elapsed_s");
  std::size_t host_ = place_of("host");
  std::size_t index_ = place_of("index");
  std::size_t uuid_ = place_of("uuid");
  std::array<std::size_t, kTraceColumns.size()> places_{};
  std::map<std::tuple<std::string_view, double, std::string_view>, Rows> gpus_;
};

}  // namespace

Trace read_trace(const std::string& path, Stretch stretch) {
  const std::string text = read_text(path, kMaxTraceMib);
  std::string_view rest = text;
  TraceTable table(take_line(rest));
  for (std::size_t number = 2; !rest.empty(); ++number) {
    try {
      if (const std::string_view line = take_line(rest); !line.empty()) table.add_row(line);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error("line " + std::to_string(number) + ": " + error.what());
    }
  }
  return table.to_trace(stretch);
}

}  // namespace gputape::sim

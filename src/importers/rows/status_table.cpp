#include "importers/rows/status_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"
#include "importers/input/cells.hpp"

namespace gputape::importers {
namespace {

// Without colours, or a time before it.
std::string_view table_text(std::string_view line, std::string& buffer,
                            std::optional<Timestamp>& prefix) {
  std::string_view text = without_colours(line, buffer);
  prefix = take_timestamp_prefix(text);
  return trim(text);
}

bool is_title_text(std::string_view text) {
  return text.starts_with('|') && trim(text.substr(1)).starts_with("NVIDIA-SMI ");
}

std::string_view first_word(std::string_view text) {
  text = trim(text);
  return text.substr(0, text.find(' '));
}

std::string_view last_word(std::string_view text) {
  text = trim(text);
  return text.substr(text.rfind(' ') + 1);
}

std::string_view after_first_word(std::string_view text) {
  return trim(trim(text).substr(first_word(text).size()));
}

// "ERR!", or a word of "Not Supported", becomes a placeholder, as it would be in CSV.
std::string_view table_cell(std::string_view word) {
  if (contains(word, "ERR") || contains(word, "Error")) return "[ERR!]";
  return starts_with_digit(word) ? word : "N/A";
}

// The two of "60W / 300W", "N/A /  N/A" or "3%  70MB / 2687MB".
std::pair<std::string_view, std::string_view> used_and_most(std::string_view text) {
  size_t slash = text.find('/');
  while (slash != std::string_view::npos && text.substr(slash).starts_with("/A")) {
    slash = text.find('/', slash + 1);
  }
  if (slash == std::string_view::npos) return {"N/A", "N/A"};
  return {table_cell(last_word(text.substr(0, slash))),
          table_cell(first_word(text.substr(slash + 1)))};
}

// Persistence mode, or on Windows the driver's model, shares the name's cell.
std::string_view gpu_name_in(std::string_view text) {
  static constexpr auto kModes =
      std::to_array<std::string_view>({"On", "Off", "N/A", "ERR!", "WDDM", "TCC", "MCDM"});
  const std::string_view last = last_word(text);
  if (std::find(kModes.begin(), kModes.end(), last) != kModes.end())
    text.remove_suffix(last.size());
  // A GPU that fails is still the same GPU.
  return trim(text) == "ERR!" ? "" : trim(text);
}

}  // namespace

bool StatusTable::is_title(std::string_view line) {
  std::string buffer;
  std::optional<Timestamp> prefix;
  return contains(line, "NVIDIA-SMI") && is_title_text(table_text(line, buffer, prefix));
}

Layout StatusTable::layout() {
  static constexpr auto kFields = std::to_array<std::string_view>(
      {"driver_version", "index", "name", "pci.bus_id", "fan.speed", "temperature.gpu",
       "power.draw", "enforced.power.limit", "memory.used", "memory.total", "utilization.gpu"});
  Layout layout = layout_of_fields(kFields, Dialect::csv);
  layout.separator = '|';
  return layout;
}

StatusTable::Outcome StatusTable::take(const Line& line) {
  std::optional<Timestamp> prefix;
  const std::string_view text = table_text(line.text, uncoloured_, prefix);
  if (is_title_text(text)) {
    if (!time_above_) time_above_ = prefix;
    open(text, line.number);
    return Outcome::of_table;
  }
  // A date line may end in spaces, and so pass for a prefix.
  if (text.empty() && prefix) time_above_ = prefix;
  if (text.starts_with("+-") || text.starts_with("|-")) {
    if (state_ == State::after_readings) state_ = State::after_border;
    return Outcome::of_table;
  }
  if (text.starts_with('|')) {
    // The lines of MIG devices and of processes open with a GPU's index too.
    const bool has_mig = contains(text, "MIG devices");
    if (has_mig) with_mig_.add(line.number);
    if (has_mig || contains(text, "rocesses:")) close_gpus();
    const bool is_row = state_ != State::outside && take_gpu_line(text, line.unended);
    return is_row ? Outcome::row : Outcome::of_table;
  }
  // A narrow terminal folds the ends of lines onto lines of their own.
  if (text.empty() || text.ends_with('|') || text.ends_with("-+") || text == "+") {
    return Outcome::of_table;
  }
  if (text.starts_with("Every ") && contains(text, "s: ")) return Outcome::of_table;
  // A number that the job printed is no time.
  if (!contains(text, ":")) return Outcome::other;
  const std::optional<Timestamp> stamp = parse_timestamp(text);
  if (stamp) time_above_ = stamp;
  return stamp ? Outcome::of_table : Outcome::other;
}

void StatusTable::open(std::string_view title, LineNumber line) {
  constexpr std::string_view kBeforeVersion = "Version:";  // "Driver", or from 610 on "KMD"
  close_gpus();
  state_ = State::headings;
  title_line_ = line;
  stamp_ = std::exchange(time_above_, std::nullopt);
  title = title.substr(1, title.find('|', 1) - 1);
  const size_t at = title.find(kBeforeVersion);
  driver_version_ =
      at == std::string_view::npos ? "" : first_word(title.substr(at + kBeforeVersion.size()));
}

// Returns whether the line completes a row.
bool StatusTable::take_gpu_line(std::string_view text, bool unended) {
  const std::vector<std::string_view> boxes = split(text.substr(1), '|');
  if (boxes.size() < 3) return false;
  const std::string_view left = trim(boxes[0]);
  std::string_view first = first_word(left);
  if (first.ends_with('.')) first.remove_suffix(1);
  if (parse_number<unsigned>(first)) {
    has_lost_gpu_ |= state_ == State::after_name;
    state_ = State::after_name;
    const std::string_view bus_id = first_word(boxes[1]);
    labels_ = fmt::format("{}|{}|{}|{}", driver_version_, first,
                          gpu_name_in(after_first_word(left)), contains(bus_id, ":") ? bus_id : "");
    return false;
  }
  // A line that is cut or folded may end within its last number.
  const std::string_view utilization = first_word(boxes[2]);
  const bool is_whole_line = boxes.size() > 3 || utilization.ends_with('%') ||
                             (!unended && !starts_with_digit(utilization));
  if (state_ != State::after_name || left.empty() || !is_whole_line) return false;
  state_ = State::after_readings;
  const auto [power, limit] = used_and_most(left);
  const auto [used, total] = used_and_most(boxes[1]);
  cells_ = fmt::format("{}|{}|{}|{}|{}|{}|{}|{}", labels_, table_cell(first),
                       table_cell(first_word(after_first_word(left))), power, limit, used, total,
                       table_cell(utilization));
  return true;
}

void StatusTable::close_gpus() {
  if (has_lost_gpu_ || (state_ != State::outside && state_ != State::after_border)) {
    cut_.add(title_line_);
  }
  has_lost_gpu_ = false;
  state_ = State::outside;
}

void StatusTable::add_notes(Notes& notes) const {
  if (cut_) {
    notes.push_back(fmt::format("Of {} cut short, only the GPUs with a whole row are read ({}).",
                                counted(cut_.count, "table"), cut_.place()));
  }
  if (with_mig_) {
    notes.push_back(fmt::format("Left out the MIG devices of {}: each GPU is read as a whole ({}).",
                                counted(with_mig_.count, "table"), with_mig_.place()));
  }
}

}  // namespace gputape::importers

#include "views/text/terminal.hpp"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "base/text.hpp"
#include "os/system/environment.hpp"
#include "os/terminal/terminal.hpp"

namespace gputape::views {
namespace {

constexpr size_t kGutter = 2;

bool locale_is_utf8() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const std::string locale = ascii_lower(os::environment_value(name).value_or(""));
    if (!locale.empty()) return contains(locale, "utf");
  }
  return false;
}

}  // namespace

TextStyle TextStyle::of(int fd) {
  TextStyle style;
  style.unicode = locale_is_utf8();
  if (!os::is_terminal(fd)) return style;
  style.is_terminal = true;
  style.colour = os::environment_value("NO_COLOR").value_or("").empty() &&
                 os::environment_value("TERM").value_or("dumb") != "dumb";
  if (const auto size = os::terminal_size(fd)) style.columns = std::max<size_t>(size->columns, 40);
  return style;
}

std::string TextStyle::paint(std::string_view code, const std::string& text) const {
  return colour ? fmt::format("\x1b[{}m{}\x1b[0m", code, text) : text;
}

std::string_view spark_glyph(size_t height, const TextStyle& style) {
  static constexpr std::array<std::string_view, 8> kBlocks{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  static constexpr std::array<std::string_view, 8> kAscii{"_", ".", ":", "-", "=", "+", "*", "#"};
  return (style.unicode ? kBlocks : kAscii)[height];
}

std::string sparkline(const analysis::Buckets& curve, size_t width, Plotted plotted, double top,
                      const TextStyle& style) {
  std::string line;
  for (size_t cell = 0; cell < width; ++cell) {
    double sum = 0;
    double highest = 0;
    int count = 0;
    for (size_t i = cell * curve.size() / width; i < (cell + 1) * curve.size() / width; ++i) {
      const auto bucket = curve[i];
      if (!bucket) continue;
      sum += bucket->mean;
      highest = std::max(highest, bucket->highest);
      ++count;
    }
    if (count == 0) {
      line += ' ';
      continue;
    }
    const double value = plotted == Plotted::mean ? sum / count : highest;
    const double height = top > 0 ? std::clamp(value / top, 0.0, 1.0) : 0;
    line += spark_glyph(static_cast<size_t>(std::lround(height * 7)), style);
  }
  return line;
}

std::string wrap(std::string_view text, size_t columns, size_t indent) {
  std::string lines;
  size_t used = 0;
  bool is_first = true;
  for (const std::string_view word : split(text, ' ')) {
    const size_t width = display_width(word);
    if (std::exchange(is_first, false)) {
      used = width;
    } else if (used + 1 + width > columns && used > indent) {
      lines += '\n' + std::string(indent, ' ');
      used = indent + width;
    } else {
      lines += ' ';
      used += 1 + width;
    }
    lines += word;
  }
  return lines;
}

std::string labelled(std::string_view label, const std::string& text, const TextStyle& style) {
  const std::string line =
      wrap(fmt::format("  {:<{}}{}", label, kLabelColumns - 2, text), style.columns, kLabelColumns);
  return style.bold(line.substr(0, kLabelColumns)) + line.substr(kLabelColumns) + "\n";
}

std::string labelled(const Facts& facts, const TextStyle& style) {
  std::string lines;
  for (const auto& [label, text] : facts) lines += labelled(label, text, style);
  return lines;
}

std::string Table::text(const TextStyle& style) const {
  std::vector<size_t> widths(columns_.size());
  size_t total = 0;
  for (size_t i = 0; i < columns_.size(); ++i) {
    for (const auto& row : rows_) widths[i] = std::max(widths[i], display_width(row[i]));
    if (widths[i] == 0) continue;
    widths[i] = std::max(widths[i], columns_[i].title.size());
    total += widths[i] + kGutter;
  }
  while (total > style.columns + kGutter) {
    std::optional<size_t> dropped;
    for (size_t i = 0; i < columns_.size(); ++i) {
      const int to_beat = dropped ? columns_[*dropped].dispensable : 0;
      if (widths[i] > 0 && columns_[i].dispensable > to_beat) dropped = i;
    }
    if (!dropped) break;
    total -= std::exchange(widths[*dropped], 0) + kGutter;
  }

  const auto line_of = [&](const std::vector<std::string>& cells) {
    std::string line;
    for (size_t i = 0; i < cells.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string padding(widths[i] - display_width(cells[i]), ' ');
      line += columns_[i].is_number ? padding + cells[i] : cells[i] + padding;
      line.append(kGutter, ' ');
    }
    return line.substr(0, line.find_last_not_of(' ') + 1);
  };
  std::vector<std::string> titles;
  titles.reserve(columns_.size());
  for (const Column& column : columns_) titles.push_back(column.title);
  std::string lines = style.dim(line_of(titles)) + "\n";
  for (const auto& row : rows_) lines += line_of(row) + "\n";
  return note_.empty() ? lines : lines + wrap(note_, style.columns, 2) + "\n";
}

}  // namespace gputape::views

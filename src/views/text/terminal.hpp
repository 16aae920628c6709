#pragma once

// The parts that text views are made of.

#include <utility>

#include "analysis/series/buckets.hpp"

namespace gputape::views {

struct TextStyle {
  size_t columns = 80;
  bool colour = false;
  bool unicode = false;
  bool is_terminal = false;

  // A pipe or file gets 80 columns and no colour.
  static TextStyle of(int fd);

  // For the end of a row that has taken about `used`. A pipe gets it all, for grep to find.
  size_t columns_left(size_t used) const {
    return is_terminal ? std::max(columns, used + 20) - used : 4096;
  }

  std::string bold(const std::string& text) const { return paint("1", text); }
  std::string dim(const std::string& text) const { return paint("2", text); }
  std::string bad(const std::string& text) const { return paint("31", text); }
  std::string notable(const std::string& text) const { return paint("33", text); }

  // `code` is the parameter of an SGR sequence.
  std::string paint(std::string_view code, const std::string& text) const;
};

inline constexpr size_t kSparkLevels = 8;

// A bar of a height from 0 to kSparkLevels - 1.
std::string_view spark_glyph(size_t height, const TextStyle& style);

enum class Plotted : std::uint8_t { mean, highest };

// One character for each `trace.size() / width` buckets, from 0 to `top`. A gap is a space.
std::string sparkline(const analysis::Buckets& curve, size_t width, Plotted plotted, double top,
                      const TextStyle& style);

// Breaks printable text at spaces. Lines after the first are indented.
std::string wrap(std::string_view text, size_t columns, size_t indent);

// An indented label, and printable text that wraps beside it.
inline constexpr size_t kLabelColumns = 15;
std::string labelled(std::string_view label, const std::string& text, const TextStyle& style);

// Labels, each with printable text.
using Facts = std::vector<std::pair<std::string, std::string>>;
std::string labelled(const Facts& facts, const TextStyle& style);

// Columns of printable text, with a header.
class Table {
 public:
  struct Column {
    std::string title;
    bool is_number = false;
    // If the table is too wide, the columns with the highest such number are left out first.
    int dispensable = 0;
  };

  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

  void add(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }

  // A sentence below it, on the rows that it leaves out.
  void set_note(std::string note) { note_ = std::move(note); }
  const std::string& note() const { return note_; }

  const std::vector<Column>& columns() const { return columns_; }
  const std::vector<std::vector<std::string>>& rows() const { return rows_; }

  // A column whose cells are all empty is left out.
  std::string text(const TextStyle& style) const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
  std::string note_;
};

}  // namespace gputape::views

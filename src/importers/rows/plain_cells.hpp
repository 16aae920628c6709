#pragma once

#include "importers/formats/columns.hpp"

namespace gputape::importers {

// A short cut for CSV rows just as nvidia-smi writes them, which are nearly all of any long log:
// it splits a line and reads its numbers in one pass.
class PlainCells {
 public:
  static constexpr Stored kNoNumber = -1;

  PlainCells() = default;
  explicit PlainCells(const Layout& layout);

  // Returns false if the line needs split_cells(). Else `cells` are what that would have given.
  bool split(std::string_view line, std::vector<std::string_view>& cells);

  // The stored value of a cell that was split, if it is a plain number in its metric's range.
  Stored number_at(size_t place) const { return places_[place].number; }

 private:
  struct Place {
    bool is_numeric = false;
    int decimals = 0;
    Stored lowest = 0;
    Stored highest = 0;
    std::string_view unit;
    Stored number = kNoNumber;
  };

  static const char* read_number(const char* at, const char* end, Place& place);

  std::vector<Place> places_;  // none if the layout has no plain rows
};

}  // namespace gputape::importers

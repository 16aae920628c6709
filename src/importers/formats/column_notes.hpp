#pragma once

#include <set>

#include "importers/formats/columns.hpp"
#include "importers/input/notes.hpp"

namespace gputape::importers {

// Accounts for the columns of a log's headers: which were left out, and what was assumed.
class ColumnNotes {
 public:
  void add_header(const Layout& layout);

  // A number with no unit from a column that is taken to be in percent.
  void add_percentage(const Layout& layout, const MetricColumn& column, double number);

  // A cell that is taken as a GPU's index, under a home-made name.
  void add_index(const Layout& layout, std::string_view cell);

  void add_notes(Notes& notes) const;

 private:
  // Each once, in the order in which they came.
  class Names {
   public:
    void add(const std::string& name);
    bool empty() const { return quoted_.empty(); }
    std::string count() const;
    std::string list() const;

   private:
    std::set<std::string> seen_;
    std::vector<std::string> quoted_;
    bool has_more_ = false;
  };

  struct Percentages {
    std::string name_with_fraction;  // once a number between 0 and 1 has come
    bool has_passed_one = false;
  };

  Names unknown_;
  Names ambiguous_;
  Names unread_stated_;
  Names in_mib_;
  Names in_ratios_;
  Names with_high_index_;
  PerMetric<Percentages> percentages_;
};

}  // namespace gputape::importers

#pragma once

// The summary's figures by the names that its JSON gives them, such as steps.duration_ms.p95.

#include <memory>

#include "analysis/summary.hpp"

namespace gputape {

// From the end of its name: "MiB", "J", "ms" and so on. Empty for a count.
std::string_view unit_of_figure(std::string_view name);

// For people: "1.88 kJ".
std::string figure_text(std::string_view name, double value);

struct NamedFigure {
  std::optional<double> value;
  std::string why_unknown;
  bool is_estimate = false;
};

class FigureIndex {
 public:
  explicit FigureIndex(const Summary& summary);
  ~FigureIndex();

  // A figure that rests on only part of the run is unknown. Throws UsageError if no summary has
  // that name.
  NamedFigure find(const std::string& name) const;

 private:
  struct Tree;
  const Summary& summary_;
  std::unique_ptr<Tree> tree_;
};

}  // namespace gputape

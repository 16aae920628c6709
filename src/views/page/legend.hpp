#pragma once

#include "analysis/series/history.hpp"

namespace gputape::views {

inline constexpr Millis kLegendMs = 60'000;

// The figures under a live chart: the last value, and the last minute's mean and maximum. It reads
// that minute for itself, as a chart may show less, or have buckets that are longer.
class Legend {
 public:
  // As readings are stored.
  struct Row {
    std::optional<double> last;
    analysis::Buckets::Cell minute;
  };

  // `shape` is that of the charts, whose lines it then has too.
  Legend(analysis::TapeSet& tapes, analysis::History::Shape shape, Millis now_ms);

  Row row(Metric metric, size_t line) const;

 private:
  analysis::History minute_;
};

}  // namespace gputape::views

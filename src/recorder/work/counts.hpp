#pragma once

#include "recorder/storage/recording.hpp"

namespace gputape::recorder {

// The running totals of what a job counts, each a series of the tape.
class Counts {
 public:
  using Warn = std::function<void(const std::string&)>;

  Counts(Recording& recording, Warn warn) : recording_(recording), warn_(std::move(warn)) {}

  // What was done in the millisecond that begins then.
  void add(const std::string& name, double amount, Millis time_ms);

  // What was done at some time since the last such amount.
  void add_rise(const std::string& name, double amount, Millis time_ms);

  // Writes what add() was given, in the order of time.
  void write();

  // In the order of kCountMetrics.
  const std::vector<std::string>& names() const { return names_; }

 private:
  struct Total {
    double value = 0;
    std::optional<Millis> written_ms;
    std::map<Millis, double> pending;
  };

  std::optional<size_t> number_of(const std::string& name, double amount);
  void write(size_t number, Millis time_ms);

  Recording& recording_;
  Warn warn_;
  std::vector<std::string> names_;
  std::array<Total, kCountMetrics.size()> totals_;
};

}  // namespace gputape::recorder

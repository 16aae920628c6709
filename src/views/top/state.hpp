#pragma once

#include "analysis/series/running_jobs.hpp"

namespace gputape::views {

enum class ProcessOrder : std::uint8_t { gpu, utilization, memory, cpu, ram, age, user, pid };

inline constexpr std::array<std::string_view, 8> kProcessOrders{
    "GPU", "utilization", "memory", "CPU", "RAM", "age", "user", "PID"};

struct ProcessKey {
  std::string gpu;  // its identity
  std::uint32_t pid = 0;

  bool operator==(const ProcessKey&) const = default;
};

// What `top` shows besides the readings. Its texts are printable.
struct TopState {
  std::string position;  // "live", or where a replay is
  std::string notice;
  std::vector<analysis::RunningJob> jobs;
  Millis now_ms = 0;
  TimeRange charted;
  bool is_dated = true;
  bool shows_only_processes = false;

  ProcessOrder order = ProcessOrder::gpu;
  bool is_reversed = false;
  std::optional<std::string> user;  // whose processes alone are listed
  std::string own_user;
  std::optional<ProcessKey> selected;

  // The help or a stack, in place of all else.
  std::vector<std::string> page;

  // top_frame() keeps these within what there is.
  size_t scrolled_gpus = 0;
  size_t scrolled_processes = 0;
  size_t scrolled_page = 0;
};

}  // namespace gputape::views

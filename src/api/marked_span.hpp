#pragma once

#include "analysis/summary/summary.hpp"
#include "link/connection.hpp"

namespace gputape::api {

// A span as its own process knows it. It ends only when told to, so it can be copied.
struct MarkedSpan {
  explicit MarkedSpan(std::string_view name);

  void end() noexcept;

  std::uint64_t id = 0;
  std::shared_ptr<link::Connection> link;
  std::int64_t begin_ns = 0;
  std::optional<std::int64_t> end_ns;
};

// One summary of the time in these spans, so far. Nothing unless one tape has them all.
std::optional<analysis::Summary> joint_summary(const std::vector<MarkedSpan>& spans);

}  // namespace gputape::api

#pragma once

#include "model/facts.hpp"
#include "sources/host/job_tree.hpp"

namespace gputape::recorder {

struct ProcessOwner {
  enum class Kind : std::uint8_t { job, other, nobody };

  Kind kind = Kind::nobody;
  std::string name;
};

// Who a listed process or thread id belongs to. `job` is null if there is none.
ProcessOwner find_owner(std::uint32_t id, const sources::JobTree* job);

}  // namespace gputape::recorder

#pragma once

#include "model/facts.hpp"
#include "sources/host/job_tree.hpp"

namespace gputape::recorder {

struct LocalProcess {
  pid_t pid = 0;  // a driver may list it by a thread's id
  std::uint64_t start_ticks = 0;
  UserId uid = kUnknownUser;
};

struct ProcessOwner {
  enum class Kind : std::uint8_t { job, other, nobody };

  Kind kind = Kind::nobody;
  std::string name;
  std::optional<LocalProcess> process = std::nullopt;
};

// Who a listed process or thread id belongs to. `job` is null if there is none.
ProcessOwner find_owner(std::uint32_t id, const sources::JobTree* job);

}  // namespace gputape::recorder

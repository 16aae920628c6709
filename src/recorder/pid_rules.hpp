#pragma once

// What the PIDs in the driver's lists mean on this machine.

#include "model/facts.hpp"
#include "sources/host/job_tree.hpp"

namespace gputape {

struct PidRules {
  bool are_foreign = false;     // they are the host's, so a match with a local PID is chance
  bool may_be_foreign = false;  // the job may be listed under another number, or not at all
  bool loads_are_foreign = false;
};

PidRules pid_rules(std::string_view driver_version, bool in_container, bool on_wsl);

struct Owner {
  enum class Kind : std::uint8_t { job, other, nobody };

  Kind kind = Kind::nobody;
  std::string name;
};

// Who a listed process or thread id belongs to. `job` is null if there is none.
Owner find_owner(std::uint32_t id, const host::JobTree* job);

}  // namespace gputape

#pragma once

#include <memory>
#include <span>

#include "base/error.hpp"
#include "sources/device.hpp"

namespace gputape::sources {

struct Vendor {
  std::string_view name;   // as on a tape: "nvidia"
  std::string_view title;  // for messages: "NVIDIA"
  std::string_view tool;   // by which a user can see whether its driver works
  bool can_crash = true;   // as the vendor's own code runs in the recorder
};

// The machine has nothing of that vendor, which is no fault where it has another's.
class DriverAbsent : public Error {
 public:
  using Error::Error;
};

struct FoundDevice {
  DeviceInfo info;
  Result result = {};
  std::shared_ptr<Device> device = {};  // null if it cannot be opened
  std::string alias = {};               // a second name beside its UUID
  bool is_integrated = false;           // it comes with the CPU, so a job seldom means it
};

// Which devices a job's environment shows it.
struct Visibility {
  std::vector<size_t> shown;                 // positions, in its order; all that it may be shown
  std::vector<std::optional<int>> ordinals;  // for each device: the job's number for it
  std::vector<std::string> warnings;
  std::string why_none;   // if none is shown, and that is no mistake
  bool may_grow = false;  // it names a UUID that may be that of a card which has not opened
};

// What the PIDs in a driver's lists mean on this machine.
struct PidRules {
  bool are_foreign = false;     // they are the host's, so a match with a local PID is chance
  bool may_be_foreign = false;  // the job may be listed under another number, or not at all
  bool loads_are_foreign = false;
  // Only the processes of one runtime are listed. Memory beyond theirs is then no sign of a hidden
  // neighbour, and may be the job's.
  bool are_partial = false;
};

struct WatchedDevice {
  const Device* device = nullptr;
  bool is_answering = true;  // if not, no call is to be made about it
};

struct DeviceEvent {
  const Device* device = nullptr;
  std::string kind;
  std::string description;  // as after "GPU 0 reported"
  std::optional<int> code;
};

// One vendor's driver. It is never shut down, as a call may be stuck in it. start(), open() and
// poll_events() may hang, and are then called beside each other from further threads.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual Vendor vendor() const = 0;

  // Gives the number of cards. Throws DriverAbsent or Error, with the cause and the cure.
  virtual size_t start() = 0;

  // After start(), even one that failed: nothing if no driver could be loaded.
  virtual std::optional<Driver> driver() const = 0;

  // The card, or else its partitions; at least one.
  virtual std::vector<FoundDevice> open(size_t card) = 0;

  virtual Visibility visibility(std::span<const FoundDevice> found,
                                const Environment& environment) const = 0;

  virtual PidRules pid_rules() const { return {}; }

  // Those that have come since the last call. Does not wait.
  virtual std::vector<DeviceEvent> poll_events(std::span<const WatchedDevice> /*devices*/) {
    return {};
  }

  // By the driver's functions.
  virtual std::map<std::string, CallCost> costs() const { return {}; }
};

}  // namespace gputape::sources

#pragma once

// A vendor that does what a test says, behind the device interface.

#include <unistd.h>

#include <deque>

#include "sources/backend.hpp"
#include "support/manual_clock.hpp"

namespace gputape::recorder {

// A call that does not return for as long as the test says.
struct Hang {
  std::atomic<bool> is_on = false;
  std::atomic<bool> is_in_call = false;

  void pass() {
    is_in_call = is_on.load();
    while (is_on) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    is_in_call = false;
  }
  bool holds_a_thread() const { return is_on && is_in_call; }
};

class FakeDevice : public sources::Device {
 public:
  enum ProbeName : std::uint8_t { power, memory, temperature };

  explicit FakeDevice(ManualClock& clock) : clock_(clock) {}

  std::span<const sources::Probe> probes() const override { return probes_; }

  std::span<const sources::Reading> read(size_t probe) override {
    hang.pass();
    ++calls[probe];
    spend(cost_ms[probe]);
    const std::array<double, 3> values{250, static_cast<double>(held_mib + neighbour_mib), 60};
    reading_ = {probes_[probe].metrics.front(), result_of(outcomes[probe]), values[probe]};
    return {&reading_, 1};
  }

  sources::Listing processes(std::optional<std::int64_t> /*used_mib*/) override {
    spend(list_cost_ms);
    ++lists;
    sources::Listing listing{result_of(outcomes[memory]), {}};
    if (held_mib > 0)
      listing.processes.push_back({static_cast<std::uint32_t>(getpid()), held_mib.load()});
    if (neighbour_mib > 0)
      listing.processes.push_back({static_cast<std::uint32_t>(getppid()), neighbour_mib.load()});
    return listing;
  }

  sources::ProcessLoads loads(bool /*was_busy*/) override {
    return {result_of(sources::Outcome::unsupported), {}};
  }

  void answer(sources::Outcome outcome) {
    for (auto& of_probe : outcomes) of_probe = outcome;
  }

  Hang hang;
  std::atomic<std::int64_t> held_mib = 0;  // by this process
  std::atomic<std::int64_t> neighbour_mib = 0;
  std::atomic<Millis> list_cost_ms = 0;
  std::atomic<int> lists = 0;
  std::atomic<Millis> spent_ms = 0;  // in all calls
  std::array<std::atomic<sources::Outcome>, 3> outcomes{};
  std::array<std::atomic<Millis>, 3> cost_ms{};
  std::array<std::atomic<int>, 3> calls{};

 private:
  void spend(Millis ms) {
    spent_ms += ms;
    clock_.advance(ms);
  }

  static sources::Result result_of(sources::Outcome outcome) {
    return {outcome, outcome == sources::Outcome::ok ? "" : "it says no"};
  }

  ManualClock& clock_;
  const std::vector<sources::Probe> probes_{{"power", true, {Metric::power_w}},
                                            {"memory", true, {Metric::memory_used_mib}},
                                            {"temperature", false, {Metric::temperature_c}}};
  sources::Reading reading_;
};

struct FakeVendor {
  std::string name;
  std::vector<std::shared_ptr<FakeDevice>> gpus = {};  // with none, its driver is absent
  size_t visible = SIZE_MAX;                           // how many of them the job is shown
  Hang start_hang = {};
  std::atomic<bool> can_open = true;
  std::atomic<int> starts = 0;
};

class FakeBackend : public sources::Backend {
 public:
  explicit FakeBackend(FakeVendor& vendor) : vendor_(vendor) {}

  sources::Vendor vendor() const override { return {vendor_.name, vendor_.name, "its tool"}; }

  size_t start() override {
    ++vendor_.starts;
    vendor_.start_hang.pass();
    if (vendor_.gpus.empty()) throw sources::DriverAbsent("no driver of " + vendor_.name);
    return vendor_.gpus.size();
  }

  std::optional<Driver> driver() const override {
    if (vendor_.gpus.empty()) return std::nullopt;
    return Driver{"1.0", "", true, vendor_.name, "fake"};
  }

  std::vector<sources::FoundDevice> open(size_t card) override {
    sources::FoundDevice found;
    found.info.index = static_cast<int>(card);
    found.info.uuid = vendor_.name + std::to_string(card);
    if (vendor_.can_open) {
      found.device = vendor_.gpus[card];
    } else {
      found.result = {sources::Outcome::lost, "it is off the bus"};
    }
    return {found};
  }

  sources::Visibility visibility(std::span<const sources::FoundDevice> found,
                                 const Environment& /*environment*/) const override {
    sources::Visibility all;
    for (size_t i = 0; i < found.size(); ++i) {
      if (i < vendor_.visible) all.shown.push_back(i);
      all.ordinals.emplace_back(static_cast<int>(i));
    }
    return all;
  }

 private:
  FakeVendor& vendor_;
};

}  // namespace gputape::recorder

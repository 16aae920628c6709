#pragma once

#include <gmock/gmock.h>

#include "recorder/sampling/fake_vendor.hpp"
#include "recorder/sampling/scheduler.hpp"
#include "tape/fixtures.hpp"

namespace gputape::recorder {

// The real scheduler and its threads, on fake vendors and a clock that only the test moves.
class Sampling : public testing::Test {
 protected:
  FakeVendor& add_vendor(const std::string& name, size_t gpus) {
    FakeVendor& vendor = vendors_.emplace_back();
    vendor.name = name;
    while (vendor.gpus.size() < gpus) vendor.gpus.push_back(std::make_shared<FakeDevice>(clock));
    return vendor;
  }

  void start() {
    std::vector<std::unique_ptr<sources::Backend>> backends;
    backends.reserve(vendors_.size());
    for (FakeVendor& vendor : vendors_) backends.push_back(std::make_unique<FakeBackend>(vendor));
    job_.begin(getpid());
    sampler_.emplace(std::move(backends), request, &job_, recording_,
                     [this](const link::Message& message) { told_.push_back(message); });
    scheduler.emplace(*sampler_, recording_);
    settle();
  }

  // Tick by tick, with the watchdog's check twice a second.
  void run_for(Millis length_ms) {
    settle();
    for (const Millis end_ms = recording_.now_ms() + length_ms; recording_.now_ms() < end_ms;) {
      clock.advance(100 - recording_.now_ms() % 100);
      settle();
      if (++ticks_ % 5 == 0) scheduler->check();
      settle();
    }
  }

  void stop_clock() { recording_.stop_clock(); }

  // What hangs then is not waited for, and is let go afterwards.
  void finish() {
    scheduler->finish(hung_count() > 0 ? 0 : 1000);
    for_each_hang([](Hang& hang) { hang.is_on = false; });
    while (scheduler->thread_count() > 0) std::this_thread::yield();
    recording_.finish({});
    written_.emplace(tape::open_bytes(bytes_));
  }

  void TearDown() override {
    if (scheduler && !written_) finish();
  }

  // These are for after finish().
  const tape::TapeFacts& facts() { return written_->facts; }

  const DeviceInfo& device(const std::string& uuid) {
    for (const auto& [source, of] : facts().devices) {
      if (of.uuid == uuid) return of;
    }
    throw std::runtime_error(uuid + " is not on the tape");
  }

  const std::vector<Sample>& series(SeriesKey key) { return written_->series[key]; }

  // How many readings lie in [from_ms, to_ms).
  std::ptrdiff_t count(const std::string& uuid, Metric metric, Millis from_ms, Millis to_ms) {
    const auto& samples = series({device(uuid).source, metric});
    return std::count_if(samples.begin(), samples.end(), [&](const Sample& of) {
      return of.time_ms >= from_ms && of.time_ms < to_ms;
    });
  }

  std::vector<std::string> event_kinds() {
    std::vector<std::string> kinds;
    for (const Event& event : facts().events) kinds.push_back(event.kind);
    return kinds;
  }

  std::vector<std::string> warnings() const {
    std::vector<std::string> texts;
    for (const link::Message& message : told_) {
      if (message.verb() == "warn") texts.push_back(message.text("text").value());
    }
    return texts;
  }

  ManualClock clock;
  link::RecordingRequest request;
  std::optional<Scheduler> scheduler;

 private:
  template <class Action>
  void for_each_hang(Action action) {
    for (FakeVendor& vendor : vendors_) {
      action(vendor.start_hang);
      for (const auto& gpu : vendor.gpus) action(gpu->hang);
    }
  }

  size_t hung_count() {
    size_t count = 0;
    for_each_hang([&](const Hang& hang) { count += hang.holds_a_thread() ? 1 : 0; });
    return count;
  }

  // Until every thread sleeps or hangs.
  void settle() {
    while (clock.sleeper_count() + hung_count() != scheduler->thread_count())
      std::this_thread::sleep_for(std::chrono::microseconds(50));
  }

  std::deque<FakeVendor> vendors_;
  sources::JobTree job_{0};
  std::string bytes_;
  Recording recording_{tape::appending_to(bytes_), clock};
  std::vector<link::Message> told_;
  std::optional<Sampler> sampler_;
  std::optional<tape::Contents> written_;
  int ticks_ = 0;
};

}  // namespace gputape::recorder

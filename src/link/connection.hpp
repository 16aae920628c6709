#pragma once

#include <functional>
#include <mutex>

#include "link/latest_readings.hpp"
#include "link/message.hpp"

namespace gputape::link {

// A process's way to ask one recorder for its readings and its tape. Thread-safe.
class Connection {
 public:
  explicit Connection(std::string address) : address_(std::move(address)) {}

  // Connects now, without waiting, and not when it is first asked something.
  void open();

  // Null once the recorder has gone, or if it is too old. The first call waits for it, up to 1 s.
  const LatestReadings* readings();

  // Has the recorder take a sample and write out all that it has. Waits up to 1 s, and gives the
  // tape's path; empty if there was no answer.
  std::string sync();

  // The last path that sync() gave.
  std::string known_path();

  // When the tape began, even if the recorder has gone; nothing if it never answered.
  std::optional<SteadyTime> origin();

  // For an owner that has stopped the recorder, and knows where its tape ended up.
  void close(const std::string& path);

  // For a forked child, in which the lock may be held for good.
  void abandon();

 private:
  void connect_once();
  void take(const Message& message, const os::Fd& attached);
  void wait_for(const std::function<bool()>& condition);

  std::string address_;
  std::mutex mutex_;
  os::Channel channel_;
  std::optional<LatestReadings> readings_;
  bool has_connected_ = false;
  bool is_abandoned_ = false;
  bool has_waited_ = false;
  int syncs_asked_ = 0;
  int syncs_answered_ = 0;
  std::string path_;
};

// Each changes GPUTAPE_RECORDER, by which children that are started later find their recorders.
void offer_recorder(const std::string& address);
void withdraw_recorder(const std::string& address);

}  // namespace gputape::link

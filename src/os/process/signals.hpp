#pragma once

#include <csignal>
#include <initializer_list>
#include <optional>

#include "os/files/fd.hpp"

namespace gputape::os {

// Turns the signals that ask a command to end, and any others named, into a descriptor to poll.
// SIGHUP stays ignored under nohup.
class StopSignals {
 public:
  explicit StopSignals(std::initializer_list<int> others = {});

  int descriptor() const { return signals_.get(); }

  // Does not wait.
  std::optional<int> take() const;

 private:
  Fd signals_;
};

// Holds back the signals that end a program for as long as it lives, so that it can tidy up first.
class DeferredEnd {
 public:
  explicit DeferredEnd(bool is_wanted);
  DeferredEnd(const DeferredEnd&) = delete;
  DeferredEnd& operator=(const DeferredEnd&) = delete;
  ~DeferredEnd();

  bool is_pending() const;

 private:
  sigset_t held_{};
};

// A pipe that is still being written has no end but Ctrl-C. This makes such a signal end that
// input, and not the program. Only one may exist.
class EndInputOnSignal {
 public:
  explicit EndInputOnSignal(int input);

  // Dies of the signal, if one came: a script that was interrupted must see that it was.
  static void pass_on();

 private:
  Fd nothing_;
};

// As under nohup.
bool is_ignored(int number);

// Makes a closed pipe fail a write, and not end the process.
void ignore_broken_pipes();

// Takes a signal's default action now, however this process treats it otherwise.
void raise_with_default_action(int number);

}  // namespace gputape::os

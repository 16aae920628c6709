#pragma once

#include <map>
#include <optional>
#include <string>

namespace gputape::cli {

// Follows an inference server's Prometheus text from one answer to the next.
class ServerMetrics {
 public:
  struct Reading {
    std::string_view server;  // "vllm", "sglang" or "llamacpp"
    double tokens = 0;        // these two since the answer before
    double prompt_tokens = 0;
    double requests = 0;  // running or queued
  };

  // Nothing listens yet, so whatever a server has counted by its first answer is new.
  void note_absence() { counts_from_zero_ = true; }

  // Nothing, and it is as before, if the text has no sound figures of a server that it knows.
  std::optional<Reading> take(std::string_view text);

 private:
  bool counts_from_zero_ = false;
  std::map<std::string, double, std::less<>> counters_;  // by name and labels
};

}  // namespace gputape::cli

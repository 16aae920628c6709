#pragma once

// gputape's C++ interface; docs/reference/library.md is its manual. It needs C++17, and is
// thread-safe apart from using one object in two threads at once. With no recorder, marks do
// nothing. What cannot be read throws std::runtime_error, whose message names the cause and the
// cure.

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)

namespace gputape {

// Begins a wait for data, which step_begin() ends. Each of the three ends this thread's open step.
void wait_begin() noexcept;
void step_begin() noexcept;
void step_end() noexcept;

// Adds to the job's total of something that it gets done, such as "tokens". `amount` is from 0 up.
void count(std::string_view name, double amount = 1) noexcept;

// A step, for as long as it lives.
class Step {
 public:
  Step() noexcept { step_begin(); }
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step() { step_end(); }
};

// A named stretch of time, until end() or for as long as it lives. Spans nest and repeat.
class Span {
 public:
  explicit Span(std::string_view name);
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span();

  void end() noexcept;

  // The summary of this one span, or of it so far. Empty if it was not recorded.
  std::string summary_json() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct Gpu {
  std::string host;  // here and below: empty if unknown
  std::optional<int> index;
  std::optional<int> mig_index;
  std::optional<int> cuda_index;
  std::string uuid;
  std::string name;
  bool simulated = false;
  std::string vendor = {};          // "nvidia" or "amd"
  bool power_includes_cpu = false;  // on an APU
};

struct GpuReadings {
  Gpu gpu;
  std::map<std::string, double> metrics;  // the unknown are absent
};

// The recorder's newest readings; empty with no recorder.
std::vector<GpuReadings> latest();

// The same from one look at the GPUs, for which no recorder need be running.
std::vector<GpuReadings> status();

struct GpuSeries {
  Gpu gpu;
  std::vector<double> time_s;
  std::vector<double> values;
};

// One or more tapes as they were when opened.
class Tape {
 public:
  struct State;
  explicit Tape(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::string summary_json() const;

  // Of all spans of one name, or of the nth of them, counted from 0.
  std::string summary_json(const std::string& span, std::optional<std::int64_t> nth = {}) const;

  std::vector<GpuSeries> series(std::string_view metric) const;

  // A row for each GPU and tick.
  std::string csv() const;

  // For gputape's own bindings.
  State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

// Opens tapes, folders of them or nvidia-smi logs as one job; with none, the newest tape.
Tape load(const std::vector<std::string>& paths = {});
inline Tape load(const char* path) { return load(std::vector<std::string>{path}); }
inline Tape load(const std::string& path) { return load(path.c_str()); }

// Records this process and its children, until stop() or for as long as it lives.
class Recording {
 public:
  // With no argument it joins a recorder that is running, or else writes to the usual folder.
  // `interval` (0 for the default) and `gpus` are as --interval and --gpus of `gputape run`. Only a
  // bad argument throws: if nothing can be recorded, it warns once and the job goes on.
  explicit Recording(const std::string& path = "", std::chrono::milliseconds interval = {},
                     const std::string& gpus = "");
  // The same with --name and --tag, which make it a run of its own.
  Recording(const std::string& path, std::chrono::milliseconds interval, const std::string& gpus,
            const std::string& name, const std::map<std::string, std::string>& tags = {});
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  // Takes at most 2 s. It does nothing the second time, or in a forked child.
  void stop() noexcept;

  // Where the tape is; empty if none could be written.
  std::string path() const;

  // The whole tape so far, and the summary of this recording's part of it.
  Tape tape() const;
  std::string summary_json() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gputape

#pragma GCC visibility pop

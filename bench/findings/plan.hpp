// What a seed stands for: a job, its machine and their troubles. Times count from the job's start.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "bench/findings/random.hpp"
#include "sim/model/cards.hpp"

namespace gputape::scenarios {

using Json = nlohmann::json;

enum class Kind {
  input_bound,
  host_bound,
  gpu_unused,
  imbalance,
  straggler,
  // These come after the kinds that can change the number of ranks.
  periodic_stall,
  hang,
  slow_start,
  // And these after the kinds that move the training in time.
  throttled,
  shared_gpu,
  low_sm_activity,
  memory_growth,
  memory_headroom,
  // This goes only with kinds that do not mind when it comes.
  gpu_waiting,
};

inline constexpr std::array kKindNames{
    "input_bound",     "host_bound",    "gpu_unused",      "imbalance",  "straggler",
    "periodic_stall",  "hang",          "slow_start",      "throttled",  "shared_gpu",
    "low_sm_activity", "memory_growth", "memory_headroom", "gpu_waiting"};

inline const char* name_of(Kind kind) { return kKindNames.at(static_cast<size_t>(kind)); }

struct Window {
  double from_s = 0;
  double until_s = 0;

  bool holds(double time_s) const { return from_s <= time_s && time_s < until_s; }
};

// What the whole job asks of the host.
struct HostLoad {
  double cores = 0;
  double read_mib_per_s = 0;
  double disk_read_mib_per_s = 0;
  double write_mib_per_s = 0;
  double denied_cores = 0;  // that it was ready to use, and did not get
};

struct Rank {
  int gpu = 0;
  double work = 1;            // in steps
  double extra_wait = 0;      // for data, in steps
  double extra_gap = 0;       // of its host inside the step, in steps
  double speed = 1;           // while Plan::throttle holds
  double neighbour_busy = 0;  // while Plan::sharing holds
};

// Where time that is no training falls among the marks.
enum class Place { step, wait, between };

struct Stalls {
  int count = 0;
  double work_s = 0;  // before each
  double length_s = 0;
  bool writes = false;
  Place place = Place::between;
  double spread = 1.06;  // the longest over the shortest
};

struct Validation {
  double every_s = 0;  // 0 for never
  double length_s = 0;
  double final_s = 0;  // at the end of the training
  double effort = 1;   // over that of training
  Place place = Place::between;
};

struct Hang {
  double length_s = 0;
  bool spins = false;  // else the GPUs idle
  std::optional<int> idle_rank;
  Place place = Place::step;  // of a rank that idles
};

// Sizes are shares of the card.
struct MemoryUse {
  enum class Shape { flat, levels_off, jumps, sawtooth, leak };

  Shape shape = Shape::flat;
  double peak = 0;
  double swing = 0;           // how far below its peak it starts
  double time_s = 0;          // to level off, of a tooth, or before the leak
  int stairs = 0;             // of a leak; 0 for a smooth one
  std::vector<double> jumps;  // seconds into the training
  bool runs_out = false;
  double full_s = 0;  // for how long the job goes on after that
};

// Someone else on a GPU.
struct Tenant {
  int gpu = 0;
  const char* kind = "compute";
  double memory_mib = 0;
  double busy = 0;
  std::optional<Window> window = std::nullopt;
};

struct Xid {
  int gpu = 0;
  int code = 0;
  double before_end_s = 0;
};

struct Plan {
  std::set<Kind> labels;
  std::set<Kind> optional;
  std::map<Kind, Kind> relabelled;  // troubles that rightly show as another kind
  std::set<int> waited_for;         // GPUs; empty if the tape need not show them
  std::optional<double> speedup;    // without the trouble
  std::string cause;                // of the post-mortem; empty if it is not scored
  Json evidence = Json::object();   // words that the finding must give, by their keys
  Json about = Json::object();

  const sim::Card* card = nullptr;
  int gpus = 1;
  std::vector<int> visible;  // CUDA_VISIBLE_DEVICES; empty if it is unset
  double utilization_period_s = 0;
  double power_noise_w = 0;
  double tensor_active_pct = 0;
  double lead_s = 0;  // the simulator's time at the job's start, which sets the sensors' phase
  Millis interval_ms = 0;
  bool has_process_utilization = true;
  std::vector<Tenant> tenants;
  std::vector<Json> faults;  // as the simulator takes them, but in the job's time

  std::vector<Rank> ranks;
  std::vector<int> parked_gpus;  // on which the job only holds memory
  double parked_mib = 0;
  bool computes_on_gpu = true;
  bool is_marked = false;
  bool marks_waits = true;
  bool syncs_in_wait = false;
  bool has_spans = false;
  bool takes_turns = false;  // the ranks are the parts of one model
  bool spins = false;        // while a rank waits for another
  Place peer_wait = Place::step;

  double start_s = 0;
  double train_s = 0;
  double tail_s = 0;
  double step_s = 0;
  double jitter = 0;
  double busy = 1;  // while a step's kernels are being launched
  double effort = 1;
  double host_gap = 0;       // the share of a step that passes before its first kernel
  double wait = 0;           // for data, in steps
  double rotating_wait = 0;  // more of that, for another rank in each step
  int burst = 1;             // the waits of this many steps come at once
  double hidden_wait = 0;    // the share of a step that is marked as a wait while the GPU works
  HostLoad start_load;
  HostLoad train_load;
  MemoryUse memory;
  Stalls stalls;
  Validation validation;
  Window throttle;
  Window sharing;
  std::optional<Hang> hang;
  std::optional<Xid> xid;

  std::optional<int> exit_code = 0;
  std::optional<int> signal;
  std::optional<int> stop_signal;
  bool has_ending = true;

  bool has(Kind kind) const { return labels.contains(kind); }
  bool has_any(std::initializer_list<Kind> kinds) const {
    return std::any_of(kinds.begin(), kinds.end(), [&](Kind kind) { return has(kind); });
  }
  bool has_only(std::initializer_list<Kind> kinds) const {
    const auto found = std::count_if(kinds.begin(), kinds.end(), [&](Kind k) { return has(k); });
    return static_cast<size_t>(found) == labels.size();
  }
  int rank_count() const { return static_cast<int>(ranks.size()); }
  bool is_hopper() const { return card->architecture == sim::Architecture::kHopper; }
  Window training() const { return {start_s, start_s + train_s}; }
};

// For `about`.
inline double rounded(double value) { return std::round(value * 1000) / 1000; }

inline const char* name_of(Place place) {
  return place == Place::step ? "step" : place == Place::wait ? "wait" : "between";
}

// A plan is drawn in this order.
std::set<Kind> draw_labels(std::uint64_t seed, Random& random);
Plan draw_healthy_plan(std::set<Kind> labels, Random& random);  // on which those can befall
void add_troubles(Plan& plan, Random& random);
void add_distractors(Plan& plan, Random& random);

}  // namespace gputape::scenarios

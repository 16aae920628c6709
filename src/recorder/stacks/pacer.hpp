#pragma once

// How often each thread's stack is read, within a budget of CPU time and of tape.

#include <array>

#include "recorder/stacks/cadence.hpp"

namespace gputape::recorder {

// The threads of one tier are read together, in a round.
enum class Tier : std::uint8_t {
  moving,   // of ranks: each second, and 20 times as often in a hurry
  helping,  // of other processes, such as a loader's workers: the same, but many share a rate
  resting,  // of ranks: each second
  still,    // every 8 s
};

inline constexpr std::array kTiers{Tier::moving, Tier::helping, Tier::resting, Tier::still};

template <class Value>
struct PerTier : std::array<Value, kTiers.size()> {
  Value& operator[](Tier tier) { return this->at(static_cast<size_t>(tier)); }
  const Value& operator[](Tier tier) const { return this->at(static_cast<size_t>(tier)); }
};

// Whether a thread's stack changes, as far as its samples show.
class Motion {
 public:
  void take(Millis time_ms, std::uint64_t stack_hash);

  bool has_moved() const { return has_moved_; }
  // For how long it has been seen in one place, counting from `since_ms` at the earliest.
  Millis still_ms(Millis since_ms = 0) const;

 private:
  std::optional<std::uint64_t> hash_;
  Millis arrived_ms_ = 0;
  Millis seen_ms_ = 0;
  bool has_moved_ = false;
};

// Times count from the job's start.
class Pacer {
 public:
  struct Conditions {
    bool gpu_waits = false;
    std::optional<Millis> gpu_waited_ms;  // when one last did
    PerTier<size_t> threads{};
    double cpu_s = 0;  // spent so far, as is the next
    std::uint64_t bytes = 0;
  };

  // A hurry outlasts its cause by this, so that the pace is even through the steps of a job.
  static constexpr Millis kHurryHoldMs = 2000;

  explicit Pacer(std::uint64_t seed);

  // Moves on to that time. Gives the weight of each tier's round, or 0 if none is due.
  PerTier<Millis> advance(Millis now_ms);

  // Sets the pace until the next call. Gives the time by which advance() is to be called.
  Millis plan(const Conditions& conditions);

  Tier tier_of(const Motion& motion, bool is_rank, bool is_main) const;

  // Whether the budget has room to look into another process.
  bool may_open(bool is_rank) const;

 private:
  void settle_accounts(const Conditions& conditions);
  double level() const;  // of the emptiest bucket
  double room_for_extras() const;

  PerTier<Cadence> cadences_;
  Millis now_ms_ = 0;
  Millis due_ms_ = 0;
  std::optional<Millis> hurried_since_ms_ = 0;

  Conditions settled_;
  Millis settled_ms_ = 0;
  // Token buckets, each 1 when full and below 0 when in debt.
  double cpu_left_ = 1;
  double bytes_left_ = 1;
  // Outside a hurry, no CPU time is spent but what was saved outside one.
  double working_cpu_left_ = 0.15;
};

}  // namespace gputape::recorder

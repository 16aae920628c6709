#include "recorder/stacks/pacer.hpp"

#include <algorithm>
#include <cmath>

namespace gputape::recorder {
namespace {

// Imports, compiling and the first steps, and all of a short run.
constexpr Millis kEarlyMs = 90'000;

constexpr double kHurriedHz = 20;
constexpr double kUsualHz = 1;
constexpr double kStillHz = 0.125;
// More helpers than this share the rate of so many.
constexpr double kHelpersAtFullRate = 4;

// The promise is 0.3% and 2% of a core. The rest is for what stacks cost the other threads.
constexpr double kWorkingShareOfCore = 0.0022;
constexpr double kWaitingShareOfCore = 0.017;
constexpr double kCpuReserveS = 1;
constexpr double kWorkingCpuReserveS = 0.25;

// Together under 10 MiB in any day.
constexpr double kBytesPerS = 100;
constexpr double kReserveBytes = 1 << 20;

// As the emptiest bucket drains, each of these fades out between its two levels, so spending
// settles where it equals the income. What is least needed goes first, and leaves the reserve to
// the rest.
struct Band {
  double none;
  double all;

  double share_at(double level) const { return std::clamp((level - none) / (all - none), 0., 1.); }
};

constexpr Band kHelpersAtWork{0.5, 0.9};
constexpr Band kHurry{0.1, 0.5};
constexpr Band kEssentials{0, 0.05};

}  // namespace

void Motion::take(Millis time_ms, std::uint64_t stack_hash) {
  seen_ms_ = time_ms;
  if (hash_ == stack_hash) return;
  has_moved_ = hash_.has_value();
  hash_ = stack_hash;
  arrived_ms_ = time_ms;
}

Millis Motion::still_ms(Millis since_ms) const {
  return std::max<Millis>(0, seen_ms_ - std::max(arrived_ms_, since_ms));
}

Pacer::Pacer(std::uint64_t seed)
    : cadences_{{Cadence(seed), Cadence(seed + 1), Cadence(seed + 2), Cadence(seed + 3)}} {}

PerTier<Millis> Pacer::advance(Millis now_ms) {
  // A sample says nothing of a long time for which the sampler was stuck or suspended.
  constexpr Millis kLatestMs = 500;
  const Millis passed_ms = std::max<Millis>(0, std::min(now_ms, due_ms_ + kLatestMs) - now_ms_);
  now_ms_ = now_ms;
  PerTier<Millis> weights_ms{};
  for (const Tier tier : kTiers) weights_ms[tier] = cadences_[tier].advance(passed_ms);
  return weights_ms;
}

void Pacer::settle_accounts(const Conditions& conditions) {
  const double passed_s = to_seconds(now_ms_ - settled_ms_);
  const double share =
      settled_.gpu_waits || now_ms_ < kEarlyMs ? kWaitingShareOfCore : kWorkingShareOfCore;
  const double cpu_s = conditions.cpu_s - settled_.cpu_s;
  const auto bytes = static_cast<double>(conditions.bytes - settled_.bytes);
  cpu_left_ = std::min(1., cpu_left_ + (share * passed_s - cpu_s) / kCpuReserveS);
  bytes_left_ = std::min(1., bytes_left_ + (kBytesPerS * passed_s - bytes) / kReserveBytes);
  if (!hurried_since_ms_) {
    const double saved_s = kWorkingShareOfCore * passed_s - cpu_s;
    working_cpu_left_ = std::min(1., working_cpu_left_ + saved_s / kWorkingCpuReserveS);
  }
  settled_ = conditions;
  settled_ms_ = now_ms_;
}

double Pacer::level() const {
  return std::min({cpu_left_, bytes_left_, hurried_since_ms_ ? 1 : working_cpu_left_});
}

double Pacer::room_for_extras() const {
  return (hurried_since_ms_ ? kHurry : kHelpersAtWork).share_at(level());
}

Millis Pacer::plan(const Conditions& conditions) {
  settle_accounts(conditions);
  const Millis hurry_end_ms =
      std::max(kEarlyMs, conditions.gpu_waited_ms.value_or(0) + kHurryHoldMs);
  const bool is_hurried = conditions.gpu_waits || now_ms_ < hurry_end_ms;
  hurried_since_ms_ =
      is_hurried ? std::optional(hurried_since_ms_.value_or(now_ms_)) : std::nullopt;

  const double wanted_hz = is_hurried ? kHurriedHz : kUsualHz;
  const auto helpers = static_cast<double>(conditions.threads[Tier::helping]);
  const double helping_hz = wanted_hz * kHelpersAtFullRate / std::max(helpers, kHelpersAtFullRate);
  const auto from = [&](double least_hz, double most_hz) {
    return least_hz + room_for_extras() * std::max(0., most_hz - least_hz);
  };
  const PerTier<double> rates_hz{
      {from(kUsualHz, wanted_hz), from(kStillHz, helping_hz), kUsualHz, kStillHz}};

  // Below this it pauses, as one sample would stand for too much.
  constexpr double kLeastShare = 1. / 16;
  const double share = kEssentials.share_at(level());
  // A hurry that ended only at its next sample would leave the time after that underweighted.
  Millis wait_ms = now_ms_ < hurry_end_ms ? std::min<Millis>(hurry_end_ms - now_ms_, 1000) : 1000;
  for (const Tier tier : kTiers) {
    Cadence& cadence = cadences_[tier];
    cadence.set_interval(share < kLeastShare
                             ? std::nullopt
                             : std::optional<Millis>(std::llround(1000 / rates_hz[tier] / share)));
    if (conditions.threads[tier] > 0)
      wait_ms = std::min(wait_ms, cadence.wait_ms().value_or(wait_ms));
  }
  return due_ms_ = now_ms_ + wait_ms;
}

Tier Pacer::tier_of(const Motion& motion, bool is_rank, bool is_main) const {
  // A main thread that stays at one line, in a save or a slow transform, is what is looked for.
  constexpr Millis kLongMs = 20'000;
  if (is_main) {
    const bool is_moving = motion.still_ms(hurried_since_ms_.value_or(0)) < kLongMs;
    if (is_rank) return is_moving ? Tier::moving : Tier::resting;
    return is_moving ? Tier::helping : Tier::still;
  }
  // However many other threads move, they must leave the main ones their pace.
  if (level() < kHurry.none) return Tier::still;
  if (motion.still_ms() < (motion.has_moved() ? 5000 : 1000))
    return is_rank ? Tier::moving : Tier::helping;
  return is_rank && motion.still_ms() < kLongMs ? Tier::resting : Tier::still;
}

bool Pacer::may_open(bool is_rank) const { return is_rank ? level() > 0 : room_for_extras() > 0; }

}  // namespace gputape::recorder

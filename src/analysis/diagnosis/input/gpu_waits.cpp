#include "analysis/diagnosis/input/gpu_waits.hpp"

#include <cmath>

#include "analysis/stacks/activities.hpp"

namespace gputape::analysis {
namespace {

enum class WaitKind : std::uint8_t {
  none,
  sure,      // as `.item()`
  likely,    // as `.to()`, which also converts on the CPU
  possible,  // as `if loss > 0`, a full queue of kernels, or a sleep between polls
};

WaitKind wait_kind_of(const StackTable& table, const HostSample& sample) {
  const StackNode& node = table.node(sample.stack);
  const std::string& call = table.text(node.call);
  if (sample.activity == Activity::gpu_wait)
    return copies(call) ? WaitKind::likely : WaitKind::sure;
  const bool is_possible =
      sample.activity == Activity::python
          ? !only_computes(code_file(table.text(node.file)), table.text(node.function), call)
          : sample.activity == Activity::blocked && call == "sleep";
  return is_possible ? WaitKind::possible : WaitKind::none;
}

struct StackShare {
  WaitKind kind = WaitKind::none;
  double share = 0;
};

// The host can wait for its GPU only while that is busy, so the waits must fit in that time.
class WaitFitter {
 public:
  WaitFitter(std::span<const HostSample> samples, const StackTable& table, double busy)
      : table_(table), room_(busy), idle_(1 - busy) {
    double all_s = 0;
    double count = 0;
    for (const HostSample& sample : samples) {
      if (!sample.is_in_work || sample.is_in_pause) continue;
      const auto [entry, is_new] = stacks_.try_emplace(sample.stack);
      if (is_new) entry->second.kind = wait_kind_of(table, sample);
      entry->second.share += sample.host_s;
      all_s += sample.host_s;
      ++count;
    }
    noise_ = 0.02 + 1 / std::sqrt(std::max(count, 1.0));
    for (auto& [stack, of] : stacks_) {
      of.share /= all_s;
      if (of.kind == WaitKind::sure) room_ -= of.share;
    }
    fit_likely();
    fit_possible();
  }

  std::set<StackId> work;    // named like a wait, and too long for one
  std::set<StackId> waits;   // with no such name
  std::set<StackId> rivals;  // of which only some can be waits

 private:
  // What it exceeds the room by is its own work, which must not be much of the idleness.
  bool nearly_fits(double share) const { return share - room_ <= std::max(noise_, 0.3 * idle_); }

  void fit_likely() {
    for (const auto& [stack, of] : stacks_) {
      if (of.kind != WaitKind::likely) continue;
      if (of.share < 0.1 || nearly_fits(of.share)) {
        room_ -= of.share;
      } else {
        work.insert(stack);
      }
    }
  }

  void fit_possible() {
    std::set<StackId> fitting;
    std::set<StackId> near;
    double fitting_share = 0;
    for (const auto& [stack, of] : stacks_) {
      if (of.kind != WaitKind::possible || of.share < 0.15 || of.share > 2 * room_ ||
          is_in_loop(stack))
        continue;
      if (of.share <= room_ + noise_) {
        fitting.insert(stack);
        fitting_share += of.share;
      } else if (nearly_fits(of.share)) {
        near.insert(stack);
      }
    }
    const std::set<StackId>& chosen = fitting.empty() ? near : fitting;
    const bool fit_together =
        chosen.size() == 1 || (!fitting.empty() && nearly_fits(fitting_share));
    (fit_together ? waits : rivals) = chosen;
  }

  // Plain bytecode moves on, so the lines of a loop share their function's time.
  bool is_in_loop(StackId stack) const {
    const StackNode& node = table_.node(stack);
    double beside = 0;
    for (const auto& [other, of] : stacks_) {
      const StackNode& near = table_.node(other);
      if (other != stack && near.caller == node.caller && near.function == node.function &&
          std::abs(near.line - node.line) <= 2 &&
          (near.call == 0 || only_computes(table_.text(near.call)))) {
        beside += of.share;
      }
    }
    return node.call == 0 && beside >= 0.05 * stacks_.at(stack).share;
  }

  const StackTable& table_;
  std::map<StackId, StackShare> stacks_;
  double room_;
  double idle_;
  double noise_ = 0;
};

}  // namespace

void mark_gpu_waits(std::span<HostSample> samples, const StackTable& table,
                    const BusyShares& busy) {
  const std::optional<WaitFitter> fit =
      busy.in_steps ? std::make_optional<WaitFitter>(samples, table, *busy.in_steps) : std::nullopt;
  for (HostSample& sample : samples) {
    const bool is_named = sample.activity == Activity::gpu_wait;
    // Before the work, `.to()` uploads the model and waits for nothing.
    sample.is_gpu_wait = is_named && (sample.is_in_work || sample.idle_gpu_s == 0);
    if (!sample.is_in_work) continue;
    const bool is_work = sample.is_in_pause ? sample.idle_gpu_s > 0 && busy.in_pauses < 0.25 &&
                                                  wait_kind_of(table, sample) == WaitKind::likely
                                            : fit && fit->work.contains(sample.stack);
    if (is_work) {
      sample.is_gpu_wait = false;
      sample.activity = Activity::python;
    }
    if (!fit || sample.idle_gpu_s > 0) continue;
    sample.is_gpu_wait |= fit->waits.contains(sample.stack);
    sample.may_be_gpu_wait = fit->rivals.contains(sample.stack);
  }
}

}  // namespace gputape::analysis

#include "analysis/diagnosis/input/input.hpp"

#include "analysis/diagnosis/spinning/late_in_turn.hpp"
#include "analysis/diagnosis/timeline/throttle_signs.hpp"
#include "analysis/stacks/profile.hpp"
#include "analysis/tapes/hang_state.hpp"
#include "analysis/work/workload.hpp"

namespace gputape::analysis {

DiagnosisInput::DiagnosisInput(TapeSet& of_tapes, const MarkSummary& of_marks, TimeRange range,
                               size_t most_buckets, HangFinder hang_finder)
    : tapes(of_tapes),
      marks(of_marks),
      steps(joint_steps(of_marks)),
      is_serving(analysis::is_serving(of_tapes)),
      server_load(read_server_load(of_tapes, range)),
      timeline(read_timeline(of_tapes, range, most_buckets)),
      frozen(void_frozen_sensors(timeline)),
      team(team_of(timeline, tapes.facts(0).header.is_imported())),
      doubts(find_spinning(timeline, team, steps)) {
  find_spinning_in_turn(tapes, timeline, team, steps);
  for (GpuTimeline& gpu : timeline.gpus) can_tell_throttling |= infer_throttling(gpu, timeline);
  note_hang(hang_finder(*this));
  find_phases();
}

void DiagnosisInput::note_hang(std::optional<Hang> found) {
  hang = std::move(found);
  if (hang && !hang->is_sure()) possible_hang = std::exchange(hang, std::nullopt)->finding;
  if (!hang) return;
  for (const size_t position : hang->spinning) {
    note_spin(timeline.gpus[position], hang->when);
    const double left_s = doubts[position].doubtful_s - to_seconds(hang->when.length_ms());
    doubts[position] = {true, std::max(0.0, left_s)};
  }
}

void DiagnosisInput::find_phases() {
  const TimeRange range = timeline.range;
  PhaseClues clues;
  if (hang) clues.hang = hang->when;
  for (const RankSteps& rank : marks.ranks) append(clues.data_waits, rank.timing.long_waits());
  clues.data_waits = unite(std::move(clues.data_waits));
  clues.steps = marks.step_count;
  for (const GpuTimeline& gpu : timeline.gpus) {
    const auto& appearances = tapes.gpus()[gpu.position].appearances;
    const size_t first = appearances.front().tape;
    const size_t last = appearances.back().tape;
    clues.has_job = tapes.facts(first).job.has_value();
    clues.has_start = range.holds(tapes.span(first).from_ms) && !is_attached();
    clues.has_end = tapes.facts(last).ending && tapes.job_end(last) != JobEnd::unfinished &&
                    range.holds(tapes.span(last).to_ms);
    phases.push_back(phases_of(timeline, gpu, clues));
  }
}

Gpus DiagnosisInput::working_gpus() const {
  constexpr double kShortestWorkS = 5;
  Gpus working;
  for (const GpuTimeline& gpu : timeline.gpus) {
    const double active_s = phases_on(gpu).active_s();
    // Between long stalls there may be less work than that in all.
    const bool is_enough = active_s >= kShortestWorkS || phases_on(gpu).stalls;
    if (gpu.is_used() && is_enough && !stayed_idle(gpu) &&
        active_s >= to_seconds(length_of(phases_on(gpu).active)) / 2) {
      working.push_back(&gpu);
    }
  }
  return working;
}

std::vector<size_t> DiagnosisInput::used_gpus() const {
  std::vector<size_t> used;
  for (const GpuTimeline& gpu : timeline.gpus) {
    if (gpu.is_used()) used.push_back(gpu.position);
  }
  return used;
}

bool DiagnosisInput::is_unfinished() const {
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const tape::TapeFacts& facts = tapes.facts(tape);
    if (facts.ending ? facts.job && facts.job->was_detached() : !tapes.is_cut_off(tape))
      return true;
  }
  return false;
}

bool DiagnosisInput::is_attached() const {
  return std::any_of(timeline.jobs.begin(), timeline.jobs.end(), [&](const JobTimeline& of) {
    return tapes.facts(of.tape).job->attached_after_s.has_value();
  });
}

const Toolkit& DiagnosisInput::toolkit() const {
  if (timeline.gpus.empty()) return kCuda;
  const auto used = used_gpus();
  return toolkit_of(timeline.gpus[used.empty() ? 0 : used.front()].device);
}

bool DiagnosisInput::has_succeeded() const {
  const auto is_success = [&](const JobTimeline& job) {
    const Job& facts = *tapes.facts(job.tape).job;
    // One that is stopped for a hang may catch the signal, and exit with 0.
    return facts.has_gone_well() && hang_stop_of(tapes.facts(job.tape)) == nullptr;
  };
  return std::all_of(timeline.jobs.begin(), timeline.jobs.end(), is_success);
}

Gpus DiagnosisInput::gpus_at(const std::vector<size_t>& positions) const {
  Gpus gpus;
  gpus.reserve(positions.size());
  for (const size_t position : positions) gpus.push_back(&timeline.gpus[position]);
  return gpus;
}

const Holders& DiagnosisInput::holders() const {
  if (!holders_) holders_ = holders_in(tapes, timeline.range);
  return *holders_;
}

const std::shared_ptr<const Profile>& DiagnosisInput::profile() const {
  if (!profile_) profile_ = std::make_shared<Profile>(read_profile(tapes, timeline.range));
  return profile_;
}

double seen_gpu_s(const Gpus& gpus, const Periods& when) {
  double seen_s = 0;
  for (const GpuTimeline* gpu : gpus) {
    for (const TimeRange period : when) seen_s += gpu->read_s(period);
  }
  return seen_s;
}

double spinning_gpu_s(const Gpus& gpus, const Periods& when) {
  double spun_s = 0;
  for (const GpuTimeline* gpu : gpus) {
    for (const TimeRange period : when) spun_s += gpu->spinning_s(period);
  }
  return spun_s;
}

}  // namespace gputape::analysis

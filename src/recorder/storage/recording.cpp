#include "recorder/storage/recording.hpp"

#include "model/launch/cuda_variables.hpp"

namespace gputape::recorder {

RollingTape& Recording::writer() {
  if (!writer_) {
    started_at_ = clock_.now();
    latest_.begin(started_at_);
    writer_.emplace(sink_, clock_, segment_ms_);
    has_started_ = true;
  }
  return *writer_;
}

SteadyTime Recording::started_at() {
  if (has_started_) return started_at_;
  const std::lock_guard lock(mutex_);
  writer();
  return started_at_;
}

bool Recording::add(SeriesKey key, double value, Millis time_ms, Millis interval_ms) {
  const auto stored = to_stored(key.metric, value);
  if (!stored) return false;
  const Sample sample{time_ms, *stored, interval_ms};
  const std::lock_guard lock(mutex_);
  RollingTape& tape = writer();
  // A tape in segments has no job to read them, and must know them to end a segment.
  if (segment_ms_) {
    tape.add(key, sample);
    return true;
  }
  latest_.put(key, sample);
  constexpr size_t kMostQueued = 1024;
  queued_.emplace_back(key, sample);
  if (queued_.size() == kMostQueued) pass_on_queued();
  return true;
}

void Recording::pass_on_queued() {
  for (const auto& [key, sample] : queued_) writer().add(key, sample);
  queued_.clear();
}

std::optional<SourceId> Recording::source_of(std::string_view uuid) {
  const std::lock_guard lock(mutex_);
  const std::string ending = driver_uuid_of(uuid);
  std::vector<SourceId> candidates;
  for (const auto& [source, device] : devices_) {
    if (!ending.empty() && device.uuid.ends_with(ending)) return source;
    if (device.may_lack_uuid) candidates.push_back(source);
  }
  return candidates.size() == 1 ? std::optional(candidates.front()) : std::nullopt;
}

void Recording::add(const StackSample& sample) {
  const std::lock_guard lock(mutex_);
  writer().add(sample);
}

std::uint64_t Recording::stack_bytes() {
  const std::lock_guard lock(mutex_);
  return writer_ ? writer_->stack_bytes() : 0;
}

void Recording::end_process(std::uint32_t pid) {
  const std::lock_guard lock(mutex_);
  if (writer_) writer_->end_process(pid);
}

void Recording::end_tick() {
  if (segment_ms_) {
    const Millis time_ms = now_ms();
    const std::lock_guard lock(mutex_);
    writer().end_tick(time_ms);
  }
  if (after_tick_) after_tick_();
}

void Recording::flush() {
  const std::lock_guard lock(mutex_);
  pass_on_queued();
  if (writer_) writer_->flush();
}

void Recording::finish(const Overhead& overhead) {
  const Millis time_ms = now_ms();
  const std::lock_guard lock(mutex_);
  pass_on_queued();
  writer().finish({time_ms, overhead});
}

void SparseLevel::offer(Recording& recording, SeriesKey key, std::int64_t value, Millis interval_ms,
                        bool is_last) {
  const Millis now_ms = recording.now_ms();
  const bool is_news =
      !written_ || written_->value != value || now_ms - written_->time_ms >= interval_ms;
  if (!is_news && !is_last) return;
  recording.add(key, static_cast<double>(value), now_ms, interval_ms);
  written_ = {now_ms, value, interval_ms};
}

}  // namespace gputape::recorder

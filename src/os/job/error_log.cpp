#include "os/job/error_log.hpp"

#include <fcntl.h>

#include <algorithm>
#include <future>
#include <thread>

#include "base/text.hpp"
#include "os/files/files.hpp"

namespace gputape::os {
namespace {

constexpr std::chrono::milliseconds kGrowthInterval{10'000};
// A job that fails may still upload its logs, and its launcher waits for the other ranks.
constexpr std::chrono::minutes kLongestExit{2};
// Ranks wait up to 30 minutes for one that has failed and cannot exit.
constexpr std::chrono::minutes kLongestAftermath{35};
// The others finish their step, or empty a queue, before they wait for one that has failed.
constexpr std::chrono::seconds kLongestLeadToHang{30};
// A hang is checked every 2 minutes at least, so one that is not told of for this long has passed.
constexpr std::chrono::minutes kLongestHangNews{4};
constexpr std::uint64_t kMostBytes = 1 << 20;
constexpr size_t kMostOffsets = 1 << 16;

// Unlike lseek(), this does not wait for a write that is stuck.
std::optional<std::uint64_t> shared_offset() {
  const std::string text = read_file("/proc/self/fdinfo/2").value_or("");
  if (!text.starts_with("pos:")) return std::nullopt;
  return parse_number<std::uint64_t>(trim(std::string_view(text).substr(4, text.find('\n') - 4)));
}

}  // namespace

ErrorLog::ErrorLog() {
  const auto status = file_status(kStandardError);
  if (!status || !status->is_regular) return;
  first_size_ = status->size;
  const bool appends = (::fcntl(kStandardError, F_GETFL) & O_APPEND) != 0;
  begin_ = appends ? status->size : shared_offset().value_or(status->size);
}

std::optional<Millis> ErrorLog::interval_ms() const {
  return first_size_ && !end_ ? std::optional<Millis>(kGrowthInterval.count()) : std::nullopt;
}

void ErrorLog::note_growth(SteadyTime now) {
  if (!interval_ms() || (!offsets_.empty() && now - offsets_.back().first < kGrowthInterval / 2))
    return;
  const auto offset = shared_offset();
  if (!offset || (!offsets_.empty() && *offset == offsets_.back().second)) return;
  // The file was truncated, as by logrotate.
  if (!offsets_.empty() && *offset < offsets_.back().second) {
    offsets_.clear();
    begin_ = 0;
    first_size_ = 0;
  }
  offsets_.emplace_back(now, *offset);
  // Their age does not matter, since a hang can last for days.
  while (offsets_.size() > kMostOffsets ||
         (offsets_.size() > 1 && *offset - offsets_[1].second > kMostBytes)) {
    offsets_.pop_front();
  }
}

void ErrorLog::note_hang(SteadyTime now, Millis length_ms) {
  hang_ = Hang{now - std::chrono::milliseconds(length_ms), now};
}

std::uint64_t ErrorLog::offset() const { return first_size_ ? shared_offset().value_or(0) : 0; }

std::uint64_t ErrorLog::offset_at(SteadyTime time) const {
  const auto noted = std::find_if(offsets_.rbegin(), offsets_.rend(),
                                  [&](const auto& of) { return of.first <= time; });
  return noted == offsets_.rend() ? begin_ : std::max(begin_, noted->second);
}

ErrorLog::Tail ErrorLog::read_tail(SteadyTime end) const {
  if (!first_size_) return {};
  const bool is_hung = hang_ && end - hang_->seen <= kLongestHangNews;
  const SteadyTime work_end = is_hung ? hang_->began : end;
  const auto lead = is_hung ? kLongestLeadToHang : std::chrono::seconds(kLongestExit);
  std::packaged_task<Tail()> read(
      [begin = offset_at(work_end - kLongestAftermath), recent = offset_at(work_end - lead),
       is_hung, hung = offset_at(work_end), first_size = *first_size_, closed_at = end_]() -> Tail {
        // The job's descriptor is seldom open for reading, and the file may have lost its name.
        const Fd reopened = open_to_read("/proc/self/fd/2");
        const int file = reopened ? reopened.get() : kStandardError;
        const std::uint64_t size = file_status(file).value_or(FileStatus()).size;
        // One that has not grown may have been written over from its start.
        const std::uint64_t written = size > first_size ? size : shared_offset().value_or(0);
        const std::uint64_t to = std::min({size, written, closed_at.value_or(size)});
        const bool was_truncated = size < begin;
        const std::uint64_t from =
            std::max(was_truncated ? 0 : begin, to - std::min(to, kMostBytes));
        if (to <= from) return {};
        std::string text(to - from, '\0');
        text.resize(static_cast<size_t>(std::max<std::ptrdiff_t>(read_at(file, text, from), 0)));
        if (was_truncated) return {std::move(text)};
        return {std::move(text), std::max(recent, from) - from,
                is_hung ? std::max(hung, from) - from : std::string::npos};
      });
  std::future<Tail> tail = read.get_future();
  try {
    std::thread(std::move(read)).detach();
  } catch (const std::system_error&) {
    return {};
  }
  return tail.wait_for(std::chrono::seconds(1)) == std::future_status::ready ? tail.get() : Tail();
}

}  // namespace gputape::os

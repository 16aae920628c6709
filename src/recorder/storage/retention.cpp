#include "recorder/storage/retention.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/files/files.hpp"
#include "os/process/machine.hpp"
#include "os/system/clock.hpp"
#include "os/system/environment.hpp"
#include "os/system/random.hpp"
#include "tape/reader.hpp"

namespace gputape::recorder {
namespace {

namespace fs = std::filesystem;

constexpr size_t kSegmentIdDigits = 6;

// Of a name such as 20260105-093000-keep86400s-3fa2c1.tape.
std::optional<std::int64_t> kept_seconds(const std::string& name) {
  const auto parts = split(name, '-');
  if (parts.size() != 4 || !parse_number<int>(parts[0]) || !parse_number<int>(parts[1]) ||
      !parts[2].starts_with("keep") || !parts[2].ends_with('s') ||
      parts[3].find_first_not_of("0123456789abcdef") != kSegmentIdDigits ||
      parts[3].substr(kSegmentIdDigits) != ".tape") {
    return std::nullopt;
  }
  return parse_number<std::int64_t>(parts[2].substr(4, parts[2].size() - 5));
}

bool is_own_segment(const fs::path& path, const os::FileStatus& file) {
  if (!file.is_regular || file.owner != os::own_user()) return false;
  // A full disk leaves one of these for each segment.
  if (file.size == 0) return true;
  try {
    const tape::TapeFacts facts = tape::TapeReader(path, 0).facts();
    return !facts.header.is_imported() && facts.header.host == os::host_name() && !facts.job;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

fs::path new_segment_path(const fs::path& folder, Millis keep_ms) {
  return folder / fmt::format("{}-keep{}s-{}.tape",
                              os::local_time(os::unix_now_ms(), "%Y%m%d-%H%M%S"),
                              (keep_ms + 999) / 1000, os::random_hex(kSegmentIdDigits));
}

void delete_expired_segments(const fs::path& folder) {
  std::error_code failure;
  for (fs::directory_iterator entry(folder, failure); entry != fs::directory_iterator();
       entry.increment(failure)) {
    const auto keep_s = kept_seconds(entry->path().filename());
    const auto file = keep_s ? os::link_status(entry->path()) : std::nullopt;
    if (!file) continue;
    const bool is_expired = os::unix_now_ms() / 1000 - file->modified_unix_ms / 1000 > *keep_s;
    if (std::error_code kept; is_expired && is_own_segment(entry->path(), *file))
      fs::remove(entry->path(), kept);
  }
}

}  // namespace gputape::recorder

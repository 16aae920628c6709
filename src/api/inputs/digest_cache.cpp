#include "api/inputs/digest_cache.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/files/files.hpp"
#include "os/files/output_file.hpp"
#include "os/system/environment.hpp"
#include "tape/bytes.hpp"
#include "tape/facts_codec.hpp"

namespace gputape::api {

FileStamp stamp_of(const std::filesystem::path& file) {
  const os::FileStatus status = os::file_status(file).value_or(os::FileStatus());
  return std::hash<std::string>()(
      fmt::format("{}/{}/{}", file.filename().string(), status.size, status.modified_unix_ms));
}

DigestCache::DigestCache(const std::filesystem::path& folder) {
  std::string root = os::environment_value("XDG_CACHE_HOME").value_or("");
  if (!root.starts_with('/')) root = os::environment_value("HOME").value_or("?") + "/.cache";
  std::error_code absent;
  const std::string name = std::filesystem::canonical(folder, absent);
  if (root.starts_with('/') && !absent)
    path_ = fmt::format("{}/gputape/runs/{:016x}", root, std::hash<std::string>()(name));
}

// A line is the stamps of a run's tapes, a tab, and its digest.
std::vector<DigestCache::Entry> DigestCache::read() const try {
  std::vector<Entry> entries;
  const std::string text = os::read_file(path_).value_or("");
  for (const std::string_view line : split(text, '\n')) {
    const auto parts = split(line, '\t');
    if (parts.size() != 2) continue;
    Entry entry;
    for (const std::string_view word : split(parts[0], ' '))
      entry.tapes.push_back(parse_number<FileStamp>(word).value_or(0));
    if (!parts[1].empty()) entry.digest = tape::decode_digest(parts[1], entry.tapes.front());
    if (entry.digest || parts[1].empty()) entries.push_back(std::move(entry));
  }
  return entries;
} catch (const tape::MalformedRecord&) {
  return {};
}

void DigestCache::write(const std::vector<Entry>& entries) const try {
  if (path_.empty()) return;
  // The digests have the commands of tapes that others may not be able to read.
  const std::filesystem::path folder = std::filesystem::path(path_).parent_path();
  std::filesystem::create_directories(folder);
  std::filesystem::permissions(folder, std::filesystem::perms::owner_all);
  os::OutputFile file(path_);
  for (const Entry& of : entries) {
    std::vector<std::string> stamps;
    stamps.reserve(of.tapes.size());
    for (const FileStamp stamp : of.tapes) stamps.push_back(std::to_string(stamp));
    file.write(fmt::format("{}\t{}\n", join(stamps, " "),
                           of.digest ? tape::encode(*of.digest, of.tapes.front()) : ""));
  }
  file.commit();
} catch (const std::runtime_error&) {
  return;  // They are worked out again the next time.
}

}  // namespace gputape::api

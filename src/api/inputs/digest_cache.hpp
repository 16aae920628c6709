#pragma once

#include <filesystem>

#include "analysis/gates/sweep.hpp"

namespace gputape::api {

// Tells a file from what it was before, and from the others of its folder.
using FileStamp = std::uint64_t;
FileStamp stamp_of(const std::filesystem::path& file);

// The digests of a folder's runs whose tapes have none, kept in the user's cache folder. Nothing
// but time is lost if that cannot be used.
class DigestCache {
 public:
  struct Entry {
    std::vector<FileStamp> tapes;
    std::optional<RunDigest> digest;  // nothing for a tape with no job
  };

  explicit DigestCache(const std::filesystem::path& folder);

  std::vector<Entry> read() const;
  void write(const std::vector<Entry>& entries) const;

 private:
  std::string path_;  // empty if there is no such folder
};

}  // namespace gputape::api

#pragma once

// What bounds an import's memory. Each is far above any real log.

#include <cstddef>
#include <string>

#include "base/error.hpp"

namespace gputape::importers {

inline constexpr size_t kLongestLogLine = size_t{1} << 20;
inline constexpr size_t kMostLogColumns = 4096;
inline constexpr size_t kMostLogGpus = 1024;
inline constexpr size_t kMostGpusInTick = 32;  // if rows do not name them
inline constexpr size_t kMostLinesBeforeHeader = 10000;
inline constexpr size_t kMostBytesBeforeHeader = size_t{8} << 20;

// Why a log is refused. import_log() puts the log's name in front.
class LogError : public Error {
 public:
  using Error::Error;
};

}  // namespace gputape::importers

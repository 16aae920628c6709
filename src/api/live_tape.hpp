#pragma once

#include <mutex>

#include "analysis/tapes/tape_set.hpp"
#include "gputape/gputape.hpp"
#include "link/connection.hpp"

struct gputape::Tape::State {
  explicit State(analysis::TapeSet set) : tapes(std::move(set)) {}

  std::mutex mutex;
  analysis::TapeSet tapes;
};

namespace gputape::api {

// Has the recorder, if it is still there, write all that it has. Empty if there is no tape, or if
// its disk does not answer and reading it could hang the job.
std::string fresh_tape_path(link::Connection& link);

// Through its rollups, however short it is, as a job may ask often. Throws Error.
analysis::TapeSet open_live_tape(const std::string& path);

// Instants of the steady clock as a range of that recorder's tape. Nothing if it never answered.
std::optional<TimeRange> range_on_tape(link::Connection& link, std::int64_t from_ns,
                                       std::int64_t to_ns);

Gpu public_gpu(const DeviceInfo& device, const std::string& host, bool simulated);

}  // namespace gputape::api

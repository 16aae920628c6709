#pragma once

#include <optional>
#include <string>

#include "os/ipc/channel.hpp"

namespace gputape::cli {

inline constexpr const char* kScraperCommand = "--scraper";

// The process of `run --scrape`, as the wrapper sees it. It tells the recorder what a job's process
// would, so no server can delay a sample or harm the recording.
class Scraper {
 public:
  // With no address it does nothing. It is to be made before the recorder, so that it is no part of
  // the job.
  explicit Scraper(const std::optional<std::string>& url);

  // These wait a moment for a reading, so that those before and after the job are not taken for its
  // own. `recorders` is as GPUTAPE_RECORDER has them.
  void begin(const std::string& recorders);
  void finish();

 private:
  os::Channel channel_;
};

int run_scraper();

}  // namespace gputape::cli

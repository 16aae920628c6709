#pragma once

// `run --listen`. The server is a process of its own, so that no client can harm the job's parent
// or its recorder. It ends when the wrapper does, which first lets it tell open pages the ending.

#include "cli/server/listener.hpp"
#include "os/ipc/channel.hpp"

namespace gputape::cli {

inline constexpr const char* kServerCommand = "--server";

// The wrapper's end. It must be made before the recorder, which takes later children for the job.
class JobServer {
 public:
  // Does nothing without an address, and only warns if it cannot listen there.
  explicit JobServer(const ListenOptions& options);
  JobServer(const JobServer&) = delete;
  JobServer& operator=(const JobServer&) = delete;

  // By now the tape must be finished. Waits a few seconds at most, and only for open pages.
  ~JobServer();

  void show(const std::string& tape);

 private:
  os::Channel channel_;
  std::string shown_;
};

int run_job_server();

}  // namespace gputape::cli

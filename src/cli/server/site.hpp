#pragma once

#include <mutex>

#include "api/inputs/watch.hpp"
#include "cli/server/http_server.hpp"

namespace gputape::cli {

// What a server shows of a Watch: the page with its data, and /metrics. A thread of its own keeps
// the metrics ready, so it must live until the process ends.
class Site {
 public:
  Site(std::unique_ptr<api::Watch> watch, std::string token, bool has_dcgm_names);

  HttpServer::Routes routes();

  void turn_to(const std::string& tape);

  // Why its own recorder has ended or has nothing to record; empty while it works.
  std::string failure();

 private:
  std::optional<HttpResponse> answer_quickly(const HttpRequest& request);
  HttpResponse answer_slowly(const HttpRequest& request);
  [[noreturn]] void keep_metrics();

  const std::string token_;
  const bool has_dcgm_names_;
  const HttpResponse page_;

  std::mutex watch_mutex_;  // may be held for as long as a disk takes
  std::unique_ptr<api::Watch> watch_;

  std::mutex mutex_;
  std::optional<std::string> next_tape_;
  std::shared_ptr<const std::string> metrics_;
  SteadyTime metrics_made_at_;
  std::string failure_;
};

}  // namespace gputape::cli

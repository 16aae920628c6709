#pragma once

#include <mutex>

#include "api/inputs/watch.hpp"
#include "cli/server/http_server.hpp"

namespace gputape::cli {

// What a server shows of a Watch: the page with its data, and /metrics. A thread of its own keeps
// the metrics and the page's state ready, so it must live until the process ends.
class Site {
 public:
  struct Settings {
    std::string token;
    bool has_dcgm_names = false;
    bool ends_with_job = false;  // so pages keep a request open for the ending
  };

  Site(std::unique_ptr<api::Watch> watch, Settings settings);

  HttpServer::Routes routes();

  void turn_to(const std::string& tape);

  // Why its own recorder has ended or has nothing to record; empty while it works.
  std::string failure();

 private:
  std::optional<HttpResponse> answer_quickly(const HttpRequest& request);
  HttpResponse answer_slowly(const HttpRequest& request);
  HttpResponse ending();
  [[noreturn]] void keep_metrics();

  const Settings settings_;
  const HttpResponse page_;
  std::optional<HttpResponse> ending_;  // only the thread of slow answers uses it

  std::mutex watch_mutex_;  // may be held for as long as a disk takes
  std::unique_ptr<api::Watch> watch_;

  std::mutex mutex_;
  std::string tape_;  // of its job
  HttpResponse state_;
  std::shared_ptr<const std::string> metrics_;
  SteadyTime metrics_made_at_;
  std::string failure_;
};

}  // namespace gputape::cli

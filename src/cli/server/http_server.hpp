#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "os/files/fd.hpp"

namespace gputape::cli {

struct HttpRequest {
  std::string path;
  std::map<std::string, std::string> query;
  std::string authorization;
};

struct HttpResponse {
  int status = 200;
  std::string type;
  std::shared_ptr<const std::string> body;
  // It only says that there is no news, so it waits some seconds for HttpServer::release_held().
  bool is_held = false;

  static HttpResponse text(int status, const std::string& line);
};

// Answers GET and HEAD. No client can hold up another: requests, connections and their time are
// bounded, and slow answers are made on a thread of their own.
class HttpServer {
 public:
  struct Routes {
    // Must be quick. Nothing passes the request on to `slow`.
    std::function<std::optional<HttpResponse>(const HttpRequest&)> quick;
    std::function<HttpResponse(const HttpRequest&)> slow;
  };

  // Its threads can be stuck on a disk, so it must live until the process ends. Throws Error.
  HttpServer(os::Fd listening, Routes routes);
  ~HttpServer();

  // Until `goes_on` says no, which is asked each second and whenever `descriptor` is readable.
  void serve(int descriptor, const std::function<bool()>& goes_on);

  // From now on, a request whose response would be held goes to `slow`.
  void release_held();

  // Whether a client whose request was held has yet to be sent what `slow` makes of it. `goes_on`
  // is also asked whenever one has been.
  bool owes_answers() const;

 private:
  struct Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace gputape::cli

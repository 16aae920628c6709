#pragma once

#include <string>

#include "base/time.hpp"

namespace gputape::cli {

struct HttpAddress {
  std::string host;  // an IPv6 address has its brackets
  int port = 80;
  std::string target;  // the path and query

  // The scheme may be left out, and the path is /metrics if it is. Throws UsageError.
  static HttpAddress parse(const std::string& url);
};

struct HttpAnswer {
  int status = 0;          // 0 if there is none
  std::string body;        // or else why there is none
  bool is_absent = false;  // no connection was made, or it was closed at once
};

// It uses no proxy and follows no redirection. Only looking up a host's name can outlast the limit.
HttpAnswer http_get(const HttpAddress& address, Millis limit_ms, size_t most_bytes);

}  // namespace gputape::cli

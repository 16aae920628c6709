#include "cli/scraper/http_client.hpp"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <fmt/format.h>

#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace gputape::cli {
namespace {

struct Exchange {
  event_base* loop = nullptr;
  HttpAnswer answer;
  std::string failure = {};
};

void take_answer(evhttp_request* request, void* context) {
  auto& [loop, answer, failure] = *static_cast<Exchange*>(context);
  event_base_loopbreak(loop);
  answer.status = request != nullptr ? evhttp_request_get_response_code(request) : 0;
  if (answer.status == 0) {
    answer.is_absent = failure.empty();
    answer.body = failure.empty() ? "nothing answers there" : failure;
    return;
  }
  evbuffer* body = evhttp_request_get_input_buffer(request);
  answer.body.resize(evbuffer_get_length(body));
  evbuffer_remove(body, answer.body.data(), answer.body.size());
}

void take_failure(evhttp_request_error error, void* context) {
  std::string& failure = static_cast<Exchange*>(context)->failure;
  if (error == EVREQ_HTTP_DATA_TOO_LONG) failure = "its answer is too long";
  if (error == EVREQ_HTTP_INVALID_HEADER) failure = "its answer is not HTTP";
}

}  // namespace

HttpAddress HttpAddress::parse(const std::string& url) {
  const std::string whole = contains(url, "://") ? url : "http://" + url;
  const std::unique_ptr<evhttp_uri, decltype(&evhttp_uri_free)> uri(evhttp_uri_parse(whole.c_str()),
                                                                    evhttp_uri_free);
  const auto part = [&](const char* (*get)(const evhttp_uri*)) -> std::string {
    const char* text = uri ? get(uri.get()) : nullptr;
    return text != nullptr ? text : "";
  };
  const std::string host = part(evhttp_uri_get_host);
  if (ascii_lower(part(evhttp_uri_get_scheme)) != "http" || host.empty() ||
      parse_number<int>(host) || !part(evhttp_uri_get_userinfo).empty()) {
    throw UsageError(
        "--scrape takes a host and a port of up to 65535, as in localhost:8000/metrics, in plain "
        "HTTP and with no user or password");
  }
  const int port = evhttp_uri_get_port(uri.get());
  const std::string path = part(evhttp_uri_get_path);
  const std::string query = part(evhttp_uri_get_query);
  return {host, port < 0 ? 80 : port,
          (path.size() > 1 ? path : "/metrics") + (query.empty() ? "" : "?" + query)};
}

HttpAnswer http_get(const HttpAddress& address, Millis limit_ms, size_t most_bytes) {
  constexpr ev_ssize_t kMostAnswerHeaderBytes = 65'536;
  const std::unique_ptr<event_base, decltype(&event_base_free)> loop(event_base_new(),
                                                                     event_base_free);
  const std::string bare_host = address.host.starts_with('[')
                                    ? address.host.substr(1, address.host.size() - 2)
                                    : address.host;
  Exchange exchange{loop.get(),
                    {0, "it did not answer within " + format_duration(to_seconds(limit_ms))}};
  const std::unique_ptr<evhttp_connection, decltype(&evhttp_connection_free)> connection(
      loop ? evhttp_connection_base_new(loop.get(), nullptr, bare_host.c_str(),
                                        static_cast<ev_uint16_t>(address.port))
           : nullptr,
      evhttp_connection_free);
  evhttp_request* request = connection ? evhttp_request_new(take_answer, &exchange) : nullptr;
  if (request == nullptr) return {0, "no connection can be made"};
  evhttp_connection_set_max_headers_size(connection.get(), kMostAnswerHeaderBytes);
  evhttp_connection_set_max_body_size(connection.get(), static_cast<ev_ssize_t>(most_bytes));
  evhttp_request_set_error_cb(request, take_failure);
  evkeyvalq* headers = evhttp_request_get_output_headers(request);
  evhttp_add_header(headers, "Host", fmt::format("{}:{}", address.host, address.port).c_str());
  evhttp_add_header(headers, "Connection", "close");
  const timeval limit{limit_ms / 1000, limit_ms % 1000 * 1000};
  event_base_loopexit(loop.get(), &limit);
  if (evhttp_make_request(connection.get(), request, EVHTTP_REQ_GET, address.target.c_str()) == 0 &&
      !exchange.answer.is_absent)
    event_base_dispatch(loop.get());
  return std::move(exchange.answer);
}

}  // namespace gputape::cli

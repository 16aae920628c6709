#include "cli/server/http_server.hpp"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "base/error.hpp"
#include "cli/server/connections.hpp"
#include "os/ipc/tcp.hpp"
#include "os/ipc/wakeup.hpp"
#include "os/process/signals.hpp"
#include "os/system/clock.hpp"

namespace gputape::cli {
namespace {

constexpr size_t kMostHeaderBytes = 16'384;
constexpr int kLongestSilenceS = 10;
constexpr size_t kMostWaiting = 16;
constexpr int kLongestHoldS = kLongestSilenceS / 2;
// For a client to ask again, once it has been told that there is no news.
constexpr Millis kReturnMs = 1000;

HttpRequest read_request(evhttp_request* exchange) {
  HttpRequest request;
  const evhttp_uri* uri = evhttp_request_get_evhttp_uri(exchange);
  if (const char* path = evhttp_uri_get_path(uri)) request.path = path;
  evkeyvalq pairs{};
  const char* query = evhttp_uri_get_query(uri);
  if (query != nullptr && evhttp_parse_query_str(query, &pairs) == 0) {
    for (const evkeyval* pair = pairs.tqh_first; pair != nullptr; pair = pair->next.tqe_next)
      request.query[pair->key] = pair->value;
    evhttp_clear_headers(&pairs);
  }
  if (const char* value =
          evhttp_find_header(evhttp_request_get_input_headers(exchange), "Authorization"))
    request.authorization = value;
  return request;
}

void send_response(evhttp_request* exchange, const HttpResponse& response) {
  evkeyvalq* headers = evhttp_request_get_output_headers(exchange);
  for (const auto& [name, value] : {std::pair{"Content-Type", response.type.c_str()},
                                    {"Cache-Control", "no-store"},
                                    {"Referrer-Policy", "no-referrer"},
                                    {"X-Content-Type-Options", "nosniff"},
                                    {"X-Frame-Options", "DENY"}}) {
    evhttp_add_header(headers, name, value);
  }
  if (evhttp_request_get_command(exchange) == EVHTTP_REQ_GET) {
    evbuffer_add(evhttp_request_get_output_buffer(exchange), response.body->data(),
                 response.body->size());
  }
  evhttp_send_reply(exchange, response.status, nullptr, nullptr);
}

bool has_client(evhttp_request* exchange) {
  return evhttp_request_get_connection(exchange) != nullptr;
}

}  // namespace

HttpResponse HttpResponse::text(int status, const std::string& line) {
  return {status, "text/plain; charset=utf-8", std::make_shared<std::string>(line + "\n")};
}

struct HttpServer::Loop {
  struct Task {
    evhttp_request* exchange;  // libevent keeps it until it is answered, even if the client leaves
    HttpRequest request;
    HttpResponse response;
  };

  Routes routes;
  event_base* base = event_base_new();
  Connections connections;
  std::vector<bufferevent*> accepted;  // that have yet to be given their sockets
  const std::function<bool()>* goes_on = nullptr;

  std::vector<Task> held;
  bool holds = true;
  size_t unsent = 0;     // answers to those that were released
  size_t returning = 0;  // clients that have had a held response, and should ask again
  SteadyTime returning_since;

  os::Wakeup done_signal;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Task> waiting;
  std::deque<Task> done;

  // Calls a method when `descriptor` is readable, or at that interval.
  template <void (Loop::*kMethod)()>
  void watch(int descriptor, const timeval* every = nullptr) {
    const auto call = [](int /*fd*/, short /*what*/, void* loop) {
      (static_cast<Loop*>(loop)->*kMethod)();
    };
    event_add(
        event_new(base, descriptor, EV_PERSIST | (every == nullptr ? EV_READ : 0), call, this),
        every);
  }

  bufferevent* new_stream() {
    bufferevent* stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    // libevent goes on reading while it answers.
    bufferevent_setwatermark(stream, EV_READ, 0, 2 * kMostHeaderBytes);
    bufferevent_incref(stream);
    accepted.push_back(stream);
    const auto adopt = [](int /*fd*/, short /*what*/, void* loop) {
      static_cast<Loop*>(loop)->adopt_accepted();
    };
    event_base_once(base, -1, EV_TIMEOUT, adopt, this, nullptr);
    return stream;
  }

  void adopt_accepted() {
    for (bufferevent* stream : std::exchange(accepted, {})) {
      const int socket = bufferevent_getfd(stream);
      os::send_without_delay(socket);
      connections.note_accepted(socket);
      bufferevent_decref(stream);
    }
  }

  void answer(evhttp_request* exchange) {
    connections.note_request(bufferevent_getfd(
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(exchange))));
    HttpRequest request = read_request(exchange);
    if (const auto response = routes.quick(request)) {
      if (response->is_held) {
        hold({exchange, std::move(request), *response});
      } else {
        send_response(exchange, *response);
      }
      return;
    }
    const std::lock_guard lock(mutex);
    if (waiting.size() >= kMostWaiting) {
      send_response(exchange, HttpResponse::text(503, "Too many requests are waiting; try again."));
      return;
    }
    waiting.push_back({exchange, std::move(request), {}});
    changed.notify_one();
  }

  void hold(Task task) {
    if (returning > 0) --returning;
    held.push_back(std::move(task));
    if (!holds) release_held();
  }

  void send_held() {
    if (held.empty()) return;
    returning = 0;
    returning_since = os::steady_now();
    for (const Task& task : std::exchange(held, {})) {
      returning += has_client(task.exchange) ? 1 : 0;
      send_response(task.exchange, task.response);
    }
  }

  void release_held() {
    holds = false;
    const auto note_sent = [](evhttp_request* /*exchange*/, void* loop) {
      --static_cast<Loop*>(loop)->unsent;
      static_cast<Loop*>(loop)->look_around();
    };
    const std::lock_guard lock(mutex);
    for (Task& task : std::exchange(held, {})) {
      if (!has_client(task.exchange)) {
        send_response(task.exchange, task.response);  // which only frees it
        continue;
      }
      ++unsent;
      evhttp_request_set_on_complete_cb(task.exchange, note_sent, this);
      waiting.push_back(std::move(task));
    }
    changed.notify_one();
  }

  [[noreturn]] void work() {
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] { return !waiting.empty(); });
      Task task = std::move(waiting.front());
      waiting.pop_front();
      lock.unlock();
      try {
        task.response = routes.slow(task.request);
      } catch (const std::exception& error) {
        task.response = HttpResponse::text(500, error.what());
      }
      lock.lock();
      done.push_back(std::move(task));
      done_signal.wake();
    }
  }

  void send_done() {
    done_signal.clear();
    const std::lock_guard lock(mutex);
    for (const Task& task : std::exchange(done, {})) send_response(task.exchange, task.response);
  }

  void look_around() {
    connections.end_overdue();
    if (!(*goes_on)()) event_base_loopbreak(base);
  }
};

HttpServer::HttpServer(os::Fd listening, Routes routes) : loop_(std::make_unique<Loop>()) {
  os::ignore_broken_pipes();
  event_set_log_callback([](int /*severity*/, const char* /*message*/) {});
  loop_->routes = std::move(routes);
  evhttp* http = loop_->base != nullptr ? evhttp_new(loop_->base) : nullptr;
  if (http == nullptr || loop_->done_signal.descriptor() < 0 ||
      evhttp_accept_socket(http, listening.release()) != 0)
    throw Error("cannot start the server: " + errno_text(errno));
  evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
  evhttp_set_max_headers_size(http, kMostHeaderBytes);
  evhttp_set_max_body_size(http, 0);
  evhttp_set_timeout(http, kLongestSilenceS);
  evhttp_set_bevcb(
      http, [](event_base* /*base*/, void* loop) { return static_cast<Loop*>(loop)->new_stream(); },
      loop_.get());
  evhttp_set_gencb(
      http,
      [](evhttp_request* exchange, void* loop) { static_cast<Loop*>(loop)->answer(exchange); },
      loop_.get());
  loop_->watch<&Loop::send_done>(loop_->done_signal.descriptor());
  std::thread([loop = loop_.get()] { loop->work(); }).detach();
}

HttpServer::~HttpServer() = default;

void HttpServer::serve(int descriptor, const std::function<bool()>& goes_on) {
  const timeval second{1, 0};
  const timeval longest_hold{kLongestHoldS, 0};
  loop_->goes_on = &goes_on;
  loop_->watch<&Loop::send_held>(-1, &longest_hold);
  loop_->watch<&Loop::look_around>(descriptor);
  loop_->watch<&Loop::look_around>(-1, &second);
  event_base_dispatch(loop_->base);
}

void HttpServer::release_held() { loop_->release_held(); }

bool HttpServer::owes_answers() const {
  return loop_->unsent > 0 ||
         (loop_->returning > 0 &&
          millis_between(loop_->returning_since, os::steady_now()) < kReturnMs);
}

}  // namespace gputape::cli

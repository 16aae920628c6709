#include "cli/server/listener.hpp"

#include <event2/http.h>
#include <fmt/format.h>

#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/server/token_file.hpp"
#include "os/files/tell.hpp"
#include "os/ipc/tcp.hpp"
#include "os/system/environment.hpp"
#include "os/system/random.hpp"

namespace gputape::cli {
namespace {

constexpr int kUsualPort = 9488;
constexpr int kPortsToTry = 50;

os::TcpAddress parse_address(const std::string& text) {
  const size_t colon = text.rfind(':');
  std::string host = colon == std::string::npos ? "127.0.0.1" : text.substr(0, colon);
  const auto port = parse_number<std::uint16_t>(std::string_view(text).substr(colon + 1));
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (!port || (contains(host, ":") && !is_bracketed)) {
    throw UsageError(
        "--listen takes a port or an address, such as 9488, 0.0.0.0:9488 or [::1]:9488, not \"" +
        text + "\"");
  }
  if (is_bracketed) host = host.substr(1, host.size() - 2);
  return {host.empty() ? "0.0.0.0" : host, *port};
}

std::string url_encoded(const std::string& text) {
  const std::unique_ptr<char, decltype(&std::free)> encoded(evhttp_encode_uri(text.c_str()),
                                                            &std::free);
  if (!encoded) throw std::bad_alloc();
  return encoded.get();
}

Listener listener_at(os::Fd socket, const std::string& token) {
  auto [host, port] = os::address_of(socket.get());
  const bool is_loopback = host.starts_with("127.") || host == "::1";
  if (host == "0.0.0.0" || host == "::") host = os::host_name();
  if (contains(host, ":")) host = "[" + host + "]";
  return {std::move(socket), token,
          fmt::format("http://{}:{}/?token={}", host, port, url_encoded(token)), is_loopback};
}

}  // namespace

void Listener::tell_address() const {
  os::tell("watch at " + url);
  if (!is_loopback) os::tell("other machines can reach it, unencrypted; /metrics needs no token");
}

void ListenOptions::add_to(Options& options, const std::string& listen_help) {
  options.value("--listen", "ADDRESS", address, listen_help);
  options.value("--metric-names", "NAMES", metric_names,
                "\"dcgm\" adds dcgm-exporter's names to /metrics (default: gputape)");
}

void ListenOptions::check() const {
  if (address) parse_address(*address);
  if (token_file == "") throw UsageError("--token-file needs the name of a file");
  if (metric_names && metric_names != "gputape" && !has_dcgm_names())
    throw UsageError("--metric-names takes gputape or dcgm, not \"" + *metric_names + "\"");
}

Listener ListenOptions::listen() const {
  os::TcpAddress place =
      address ? parse_address(*address) : os::TcpAddress{"127.0.0.1", kUsualPort};
  for (;; ++place.port) {
    if (os::Fd socket = os::listen_on(place))
      return listener_at(std::move(socket),
                         token_file ? token_from_file(*token_file) : os::secret_hex());
    if (!address && errno == EADDRINUSE && place.port < kUsualPort + kPortsToTry) continue;
    throw Error(fmt::format("cannot listen on {}:{}: {}; give --listen another port, or 0 for any",
                            place.host, place.port, errno_text(errno)));
  }
}

}  // namespace gputape::cli

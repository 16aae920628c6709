#include "cli/server/listener.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace gputape::cli {
namespace {

constexpr int kUsualPort = 9488;
constexpr int kPortsToTry = 50;

struct Address {
  std::string host;
  int port = 0;
};

Address parse_address(const std::string& text) {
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

// Closed, with errno set, if it fails.
Fd listen_on(const Address& address) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_family = contains(address.host, ":") ? AF_INET6 : AF_INET;
  addrinfo* found = nullptr;
  if (const int failure = ::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(),
                                        &hints, &found)) {
    throw Error(fmt::format("cannot listen on {}: {}; give --listen an address of this machine",
                            address.host, ::gai_strerror(failure)));
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owned(found, ::freeaddrinfo);
  const Fd socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int yes = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  const bool listens = ::bind(socket.get(), found->ai_addr, found->ai_addrlen) == 0 &&
                       ::listen(socket.get(), SOMAXCONN) == 0;
  return listens ? duplicate_high(socket.get()) : Fd();
}

std::string new_token() {
  std::array<unsigned char, 16> secret{};
  if (::getrandom(secret.data(), secret.size(), 0) != std::ssize(secret))
    throw Error("cannot make a token: " + errno_text(errno));
  return fmt::format("{:02x}", fmt::join(secret, ""));
}

Listener listener_at(Fd socket) {
  sockaddr_storage bound{};
  socklen_t size = sizeof bound;
  std::array<char, NI_MAXHOST> host_text{};
  std::array<char, NI_MAXSERV> port{};
  ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &size);
  ::getnameinfo(reinterpret_cast<sockaddr*>(&bound), size, host_text.data(), host_text.size(),
                port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  std::string host = host_text.data();
  const bool is_loopback = host.starts_with("127.") || host == "::1";
  if (host == "0.0.0.0" || host == "::") host = host_name();
  if (contains(host, ":")) host = "[" + host + "]";
  const std::string token = new_token();
  return {std::move(socket), token, fmt::format("http://{}:{}/?token={}", host, port.data(), token),
          is_loopback};
}

}  // namespace

void Listener::tell_address() const {
  tell("watch at " + url);
  if (!is_loopback) tell("other machines can reach it, unencrypted; /metrics needs no token");
}

void ListenOptions::add_to(Options& options, const std::string& listen_help) {
  options.value("--listen", "ADDRESS", address, listen_help);
  options.value("--metric-names", "NAMES", metric_names,
                "gputape, or dcgm to add dcgm-exporter's names to /metrics");
}

void ListenOptions::check() const {
  if (address) parse_address(*address);
  if (metric_names && metric_names != "gputape" && !has_dcgm_names())
    throw UsageError("--metric-names takes gputape or dcgm, not \"" + *metric_names + "\"");
}

Listener ListenOptions::listen() const {
  Address place = address ? parse_address(*address) : Address{"127.0.0.1", kUsualPort};
  for (;; ++place.port) {
    if (Fd socket = listen_on(place)) return listener_at(std::move(socket));
    if (!address && errno == EADDRINUSE && place.port < kUsualPort + kPortsToTry) continue;
    throw Error(fmt::format("cannot listen on {}:{}: {}; give --listen another port, or 0 for any",
                            place.host, place.port, errno_text(errno)));
  }
}

}  // namespace gputape::cli

#pragma once

#include "cli/options/options.hpp"
#include "os/files/fd.hpp"

namespace gputape::cli {

// A socket that listens, and the secret without which it shows only /metrics.
struct Listener {
  os::Fd socket;
  std::string token;
  std::string url;  // of the page
  bool is_loopback = true;

  void tell_address() const;
};

// --listen and --metric-names, and the --token-file of `serve`.
struct ListenOptions {
  std::optional<std::string> address;
  std::optional<std::string> metric_names;
  std::optional<std::string> token_file;

  void add_to(Options& options, const std::string& listen_help);

  // Throws UsageError.
  void check() const;

  bool has_dcgm_names() const { return metric_names == "dcgm"; }

  // With no address, the usual port or the next that is free. Throws Error.
  Listener listen() const;
};

}  // namespace gputape::cli

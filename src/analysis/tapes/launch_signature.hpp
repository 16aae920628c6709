#pragma once

// Many jobs use torch's usual port, or a tutorial's id. These signs tell their ranks apart.

#include "model/launch/placement.hpp"

namespace gputape::analysis {

// What all the ranks of one job would have alike. An empty part says nothing.
struct LaunchSignature {
  std::string address;    // where they meet, unless that is "this host"
  std::string only_host;  // in that case, and if no other host is promised
  std::string port;
  std::string program;    // the script or module
  std::string arguments;  // less numbers and folders, in which ranks may differ

  bool operator<(const LaunchSignature& other) const;

  // Whether the two could be of one job.
  bool suits(const LaunchSignature& other) const;
};

LaunchSignature signature_of(const Job& job, const Placement& place, const std::string& host);

}  // namespace gputape::analysis

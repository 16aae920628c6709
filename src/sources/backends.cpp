#include "sources/backends.hpp"

#include "sources/amd/backend.hpp"
#include "sources/nvidia/backend.hpp"

namespace gputape::sources {

std::vector<std::unique_ptr<Backend>> all_backends() {
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(nvml::make_backend());
  backends.push_back(amd::make_backend());
  return backends;
}

}  // namespace gputape::sources

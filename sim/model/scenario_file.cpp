// Finds and reads the scenario that the environment names.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <stdexcept>

#include "sim/model/scenario.hpp"
#include "sim/model/text_file.hpp"

namespace gputape::sim {
namespace {

constexpr std::size_t kMaxScenarioMib = 16;

// The directory of the library or executable that this code is linked into.
std::string own_directory() {
  Dl_info info{};
  link_map* object = nullptr;
  dladdr1(&kMaxScenarioMib, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  const bool is_library = object != nullptr && object->l_name[0] != '\0';
  std::array<char, PATH_MAX> resolved{};
  if (realpath(is_library ? object->l_name : "/proc/self/exe", resolved.data()) == nullptr) {
    return ".";
  }
  const std::string path = resolved.data();
  return path.substr(0, path.rfind('/'));
}

std::string locate(const std::string& name) {
  if (name.find('/') != std::string::npos || name.ends_with(".json")) return name;
  const std::string directory = own_directory();
  // The libraries of older drivers lie one level down.
  for (const char* folder : {"/scenarios/", "/../scenarios/"}) {
    std::string path = directory;
    path.append(folder).append(name).append(".json");
    if (access(path.c_str(), F_OK) == 0) return path;
  }
  throw std::runtime_error("no scenario named \"" + name + "\" in " + directory + "/scenarios");
}

}  // namespace

Scenario load_scenario_from_environment() {
  const char* name = std::getenv("GPUTAPE_SIM_SCENARIO");
  const std::string path = locate(name != nullptr && *name != '\0' ? name : "default");
  try {
    return parse_scenario(read_text(path, kMaxScenarioMib), path.substr(0, path.rfind('/') + 1));
  } catch (const std::exception& error) {
    throw std::runtime_error("scenario " + path + ": " + error.what());
  }
}

}  // namespace gputape::sim

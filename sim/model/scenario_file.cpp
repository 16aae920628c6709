// Finds and reads the scenario that the environment names.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <stdexcept>

#include "sim/model/scenario.hpp"

namespace gputape::sim {
namespace {

constexpr std::size_t kMaxScenarioBytes = std::size_t{16} << 20;

// The directory of the library or executable that this code is linked into.
std::string own_directory() {
  Dl_info info{};
  link_map* object = nullptr;
  dladdr1(&kMaxScenarioBytes, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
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

std::string read_text(const std::string& path) {
  const auto close_file = [](std::FILE* open_file) { std::fclose(open_file); };
  const std::unique_ptr<std::FILE, decltype(close_file)> file(std::fopen(path.c_str(), "re"));
  if (!file) throw std::runtime_error(std::strerror(errno));
  std::string text;
  std::array<char, 4096> block{};
  while (const std::size_t size = std::fread(block.data(), 1, block.size(), file.get())) {
    text.append(block.data(), size);
    if (text.size() > kMaxScenarioBytes) throw std::runtime_error("larger than 16 MiB");
  }
  if (std::ferror(file.get()) != 0) throw std::runtime_error(std::strerror(errno));
  return text;
}

}  // namespace

Scenario load_scenario_from_environment() {
  const char* name = std::getenv("GPUTAPE_SIM_SCENARIO");
  const std::string path = locate(name != nullptr && *name != '\0' ? name : "default");
  try {
    return parse_scenario(read_text(path));
  } catch (const std::exception& error) {
    throw std::runtime_error("scenario " + path + ": " + error.what());
  }
}

}  // namespace gputape::sim

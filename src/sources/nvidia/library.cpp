#include "sources/nvidia/library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/system/environment.hpp"
#include "sources/sysfs.hpp"

namespace gputape::sources::nvml {
namespace {

void* open_library() {
  // Lazy, as the library refers to symbols that some installations lack.
  constexpr int kFlags = RTLD_LAZY | RTLD_LOCAL;
  if (const auto chosen = os::environment_value("GPUTAPE_NVML_LIBRARY");
      chosen && !chosen->empty()) {
    if (void* library = ::dlopen(chosen->c_str(), kFlags)) return library;
    throw Error(fmt::format("GPUTAPE_NVML_LIBRARY cannot be loaded ({}); correct or unset it",
                            ::dlerror()));
  }
  for (const std::string folder :
       {"", "/usr/lib/wsl/lib/", "/usr/local/nvidia/lib64/", "/run/nvidia/driver/usr/lib64/",
        "/run/nvidia/driver/usr/lib/x86_64-linux-gnu/",
        "/run/nvidia/driver/usr/lib/aarch64-linux-gnu/"}) {
    if (void* library = ::dlopen((folder + "libnvidia-ml.so.1").c_str(), kFlags)) return library;
  }
  throw DriverAbsent(
      "no NVIDIA driver was found (libnvidia-ml.so.1); a container needs `docker run --gpus all`");
}

std::string why_init_failed(Status status, const std::string& path) {
  switch (status) {
    case Status::driver_not_loaded:
      return contains(path, "stubs")
                 ? fmt::format("{} is the CUDA toolkit's stub; take it off LD_LIBRARY_PATH", path)
                 : fmt::format("the NVIDIA driver is not loaded, or {} is the toolkit's stub",
                               path);
    case Status::version_mismatch:
      return "driver/library version mismatch; the machine needs a reboot after its driver update";
    case Status::function_not_found:
      return fmt::format("{} is not NVIDIA's management library", path);
    default:
      return fmt::format("the NVIDIA driver did not start ({}); see whether nvidia-smi works",
                         reason_for(status));
  }
}

}  // namespace

Symbol::Symbol(void* library, std::vector<const Symbol*>& all,
               std::initializer_list<const char*> names)
    : name_(*names.begin()) {
  all.push_back(this);
  for (const char* candidate : names) {
    address_ = ::dlsym(library, candidate);
    if (address_ == nullptr) continue;
    name_ = candidate;
    return;
  }
}

Library::Library() : dl_(open_library()) {
  driver_.vendor = kNvidia;
  driver_.api = "nvml";
  driver_.simulated = exports("gputapeSimulated");
  Dl_info place{};
  driver_.library =
      ::dladdr(::dlsym(dl_, "nvmlInit_v2"), &place) != 0
          ? place.dli_fname
          : os::environment_value("GPUTAPE_NVML_LIBRARY").value_or("libnvidia-ml.so.1");
}

void Library::initialize() {
  if (const Status status = init(); status != Status::success) {
    constexpr std::uint64_t kPciVendor = 0x10DE;
    // Images and clusters carry the library to machines that have no use for it.
    if (status == Status::driver_not_loaded && !has_pci_gpu(kPciVendor))
      throw DriverAbsent(why_init_failed(status, driver_.library));
    throw Error(why_init_failed(status, driver_.library));
  }
  driver_.version = ask_text([&](char* text, unsigned size) { return driver_version(text, size); });
}

bool Library::exports(const char* symbol) const { return ::dlsym(dl_, symbol) != nullptr; }

std::map<std::string, CallCost> Library::costs() const {
  std::map<std::string, CallCost> by_name;
  for (const Symbol* symbol : all_) {
    if (const CallCost cost = symbol->cost(); cost.count > 0) by_name[symbol->name()] = cost;
  }
  return by_name;
}

std::string reason_for(Status status) {
  switch (status) {
    case Status::not_supported:
      return "not supported";
    case Status::no_permission:
      return "no permission";
    case Status::function_not_found:
    case Status::library_not_found:
    case Status::argument_version_mismatch:
    case Status::deprecated:
      return "not offered by this driver";
    case Status::gpu_is_lost:
      return "GPU is lost";
    case Status::reset_required:
      return "GPU needs a reset";
    case Status::operating_system:
      return "blocked by the operating system";
    case Status::not_found:
    case Status::not_ready:
      return "no data from the driver";
    default:
      return fmt::format("NVML error {}", static_cast<int>(status));
  }
}

bool is_unsupported(Status status) {
  return status == Status::not_supported || status == Status::function_not_found ||
         status == Status::library_not_found || status == Status::argument_version_mismatch ||
         status == Status::deprecated || status == Status::invalid_argument;
}

Result result_of(Status status) {
  using enum Outcome;
  if (status == Status::success) return {};
  const Outcome outcome = status == Status::not_found || status == Status::not_ready ? no_data
                          : status == Status::no_permission                          ? denied
                          : status == Status::gpu_is_lost || status == Status::reset_required ? lost
                          : is_unsupported(status) ? unsupported
                                                   : passing;
  return {outcome, reason_for(status)};
}

}  // namespace gputape::sources::nvml

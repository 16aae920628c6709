#include "sources/nvidia/processes.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "sources/nvidia/sensors.hpp"

namespace gputape::sources::nvml {
namespace {

constexpr unsigned kFirstCapacity = 128;
constexpr unsigned kMostEntries = 1U << 16;
constexpr unsigned kHighestPid = 1U << 22;

// Calls `ask(count)` with room for `count` entries until they fit. The list can grow meanwhile.
template <class Ask>
Status ask_with_room(unsigned& count, Ask ask) {
  Status status = Status::insufficient_size;
  unsigned capacity = kFirstCapacity;
  for (int attempt = 0; attempt < 4 && status == Status::insufficient_size; ++attempt) {
    count = capacity;
    status = ask(count);
    if (status == Status::success) count = std::min(count, capacity);
    capacity = std::min(std::max(count, capacity), kMostEntries) * 2;
  }
  return status;
}

std::int64_t memory_sum_mib(const std::vector<ListedProcess>& processes) {
  std::int64_t sum = 0;
  for (const ListedProcess& process : processes) sum += process.memory_mib.value_or(0);
  return sum;
}

bool lists(const std::vector<ListedProcess>& processes, std::uint32_t pid) {
  return std::any_of(processes.begin(), processes.end(),
                     [pid](const ListedProcess& process) { return process.pid == pid; });
}

// Adds those that no earlier list had.
void merge(std::vector<ListedProcess>& processes, std::vector<ListedProcess> more) {
  std::erase_if(more, [&](const ListedProcess& process) { return lists(processes, process.pid); });
  processes.insert(processes.end(), more.begin(), more.end());
}

struct Loads {
  Status status = Status::success;
  std::map<std::uint32_t, double> utilization_pct;
};

// Drivers return stale and nonsensical entries among the true ones, and may repeat a process.
template <class Entry, class Ask>
Loads ask_loads(std::uint64_t since_us, Ask ask) {
  std::vector<Entry> entries;
  unsigned count = 0;
  Loads loads;
  loads.status = ask_with_room(count, [&](unsigned& room) {
    entries.assign(room, Entry{});
    return ask(entries.data(), room);
  });
  entries.resize(loads.status == Status::success ? count : 0);
  if (loads.status == Status::not_found) loads.status = Status::success;
  std::map<std::uint32_t, int> repeats;
  for (const Entry& entry : entries) {
    if (entry.pid == 0 || entry.sm > 100 || entry.timestamp_us < since_us) continue;
    double& mean = loads.utilization_pct[entry.pid];
    mean += (entry.sm - mean) / ++repeats[entry.pid];
  }
  return loads;
}

}  // namespace

Processes::Processes(Library& library, Handle gpu)
    : library_(library),
      gpu_(gpu),
      strides_{kProcessStrideV2, kProcessStrideV2, kProcessStrideV1},
      loads_since_unix_ms_(os::unix_now_ms() - 1000) {
  if (library.exports("nvmlDeviceGetConfComputeMemSizeInfo") &&
      !library.exports("nvmlDeviceGetRunningProcessDetailList")) {
    strides_[1] = kProcessStrideEarly535;
  }
}

Status Processes::append(Library::ProcessLister (&versions)[3], size_t& version, bool computes,
                         std::vector<ListedProcess>& processes) {
  // Twice the widest known entry, in case a driver writes wider ones than it should.
  constexpr size_t kRoomPerEntry = size_t{2} * kProcessStrideEarly535;
  Status status = Status::function_not_found;
  unsigned count = 0;
  size_t tried = version;
  for (; tried < strides_.size(); ++tried) {
    if (!versions[tried]) continue;
    status = ask_with_room(count, [&](unsigned& room) {
      buffer_.assign(room * kRoomPerEntry, 0);
      return versions[tried](gpu_, &room, buffer_.data());
    });
    if (!is_unsupported(status)) break;
  }
  if (status != Status::success) return status;
  version = tried;

  for (size_t i = 0; i < count; ++i) {
    ProcessInfo entry{};
    std::memcpy(&entry, buffer_.data() + i * strides_[version], sizeof entry);
    if (entry.pid == 0 || entry.pid > kHighestPid) return Status::unknown;
    ListedProcess& process = processes.emplace_back(ListedProcess{entry.pid, {}, computes});
    // A context always takes some memory, so zero is a driver's way of not knowing.
    const auto mib = static_cast<double>(to_mib(entry.memory_bytes));
    if (mib > 0 && to_stored(Metric::memory_used_mib, mib)) {
      process.memory_mib = static_cast<std::int64_t>(mib);
    }
  }
  return status;
}

// The driver reads a name from the process's memory, which can block. So it is asked only of those
// that hold less than any CUDA context does, as the server does from Volta on.
bool Processes::is_mps_server(const ListedProcess& process) {
  constexpr std::int64_t kLargestServerMib = 128;
  return process.memory_mib.value_or(kLargestServerMib) < kLargestServerMib &&
         ask_text([&](char* text, unsigned size) {
           return library_.process_name(process.pid, text, size);
         }).ends_with("nvidia-cuda-mps-server");
}

// Returns whether any of the processes is new.
bool Processes::mark_mps_servers(std::vector<ListedProcess>& processes) {
  const std::map<std::uint32_t, bool> earlier = std::exchange(is_server_, {});
  bool has_newcomer = false;
  for (ListedProcess& process : processes) {
    const auto known = earlier.find(process.pid);
    has_newcomer |= known == earlier.end();
    const bool is_server = known == earlier.end() ? is_mps_server(process) : known->second;
    is_server_[process.pid] = is_server;
    process.computes = !is_server;
    mps_in_use_ |= is_server;
  }
  return has_newcomer;
}

Listing Processes::list(std::optional<std::int64_t> used_mib) {
  constexpr Millis kFullListEveryMs = 10'000;
  Listing listing;
  listing.result =
      result_of(append(library_.compute_processes, compute_version_, true, listing.processes));
  if (!listing.result.is_ok()) return listing;

  const std::int64_t remainder_mib = used_mib ? *used_mib - memory_sum_mib(listing.processes) : 0;
  const bool worth_asking =
      remainder_mib > kMemoryNoiseMib &&
      (!remainder_at_full_list_mib_ ||
       std::abs(remainder_mib - *remainder_at_full_list_mib_) > kMemoryNoiseMib ||
       millis_between(full_list_at_, os::steady_now()) > kFullListEveryMs);
  const bool was_mps_in_use = std::exchange(mps_in_use_, false);
  const bool has_newcomer = mark_mps_servers(listing.processes);
  if (was_mps_in_use || has_newcomer || worth_asking) {
    std::vector<ListedProcess> clients;
    append(library_.mps_processes, mps_version_, true, clients);
    mps_in_use_ |= !clients.empty();
    merge(listing.processes, std::move(clients));
  }
  if (mps_in_use_)
    listing.why_loads_are_void = "under MPS, the driver gives all load to the server";
  if (worth_asking || remainder_mib <= kMemoryNoiseMib) {
    drawing_.clear();
    remainder_at_full_list_mib_ = remainder_mib;
  }
  if (worth_asking) {
    append(library_.graphics_processes, graphics_version_, false, drawing_);
    full_list_at_ = os::steady_now();
  }
  merge(listing.processes, drawing_);
  if (used_mib) {
    listing.unexplained_mib =
        std::max<std::int64_t>(0, *used_mib - memory_sum_mib(listing.processes));
  }
  return listing;
}

ProcessLoads Processes::loads(bool gpu_was_busy) {
  const auto since_us = static_cast<std::uint64_t>(loads_since_unix_ms_) * 1000;
  loads_since_unix_ms_ = os::unix_now_ms();
  const auto is_silent = [&](const Loads& loads) {
    return loads.status == Status::success && loads.utilization_pct.empty() && gpu_was_busy;
  };

  Loads loads{Status::function_not_found, {}};
  if (!loads_by_info_call_) {
    loads = ask_loads<ProcessUtilization>(since_us, [&](auto* entries, unsigned& room) {
      return library_.process_utilization(gpu_, entries, &room, since_us);
    });
  }
  // Some Blackwell cards answer only the newer call.
  if (library_.processes_utilization && (is_unsupported(loads.status) || is_silent(loads))) {
    Loads newer = ask_loads<ProcessUtilizationInfo>(since_us, [&](auto* entries, unsigned& room) {
      ProcessesUtilizationRequest request{version_word<ProcessesUtilizationRequest>(1), room,
                                          since_us, entries};
      const Status status = library_.processes_utilization(gpu_, &request);
      room = request.count;
      return status;
    });
    loads_by_info_call_ |= !newer.utilization_pct.empty();
    if (loads_by_info_call_ || newer.status == Status::success) loads = std::move(newer);
  }
  // A busy GPU on which nobody is said to work tells nothing of the job, least of all zero.
  if (is_silent(loads)) loads.status = Status::not_found;
  if (loads.status == Status::invalid_argument) loads.status = Status::not_supported;
  return {result_of(loads.status), std::move(loads.utilization_pct)};
}

}  // namespace gputape::sources::nvml

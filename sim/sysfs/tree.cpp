#include "sim/sysfs/tree.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>

#include "sim/nvml/sensors.hpp"

namespace gputape::sim {
namespace {

constexpr const char* kMarker = "gputape-simulated";
constexpr const char* kNodes = "class/kfd/kfd/topology/nodes/";
constexpr double kUpdateEveryS = 0.02;
// Of an APU's memory, this much is set aside for it, and the rest is lent by the system.
constexpr double kCarveOutMib = 512;
constexpr std::uint64_t kPowerReasons = 0x8C;
constexpr std::uint64_t kHeatReasons = 0x60;

Entry line_of(const std::string& text) { return {Entry::Kind::kFile, text + "\n"}; }
Entry line_of(std::uint64_t number) { return line_of(std::to_string(number)); }
Entry link_to(const std::string& path) { return {Entry::Kind::kLink, path}; }

std::uint64_t bytes_of(double mib) { return static_cast<std::uint64_t>(mib * kBytesPerMib); }

std::string hex_of(unsigned number, int digits) {
  std::array<char, 16> text{};
  std::snprintf(text.data(), text.size(), "%0*x", digits, number);
  return text.data();
}

unsigned bus_of(int index) { return 3 * static_cast<unsigned>(index + 1); }
std::string address_of(int index) { return "0000:" + hex_of(bus_of(index), 2) + ":00.0"; }
std::string folder_of(int index) { return "devices/pci0000:00/" + address_of(index); }
int render_minor_of(int index) { return 128 + 8 * index; }
int gpu_id_of(int index, int instance) { return 1000 + 10 * index + std::max(instance, 0); }
bool is_apu(const Gpu& gpu) { return gpu.card.family == Family::kUnifiedMemory; }

// An APU has none.
std::uint64_t unique_id_of(const Gpu& gpu) {
  return is_apu(gpu) ? 0
                     : std::strtoull(gpu.uuid.substr(gpu.uuid.find('-') + 1).c_str(), nullptr, 16);
}

void add_node(Entries& entries, int number, const std::string& properties, int gpu_id) {
  const std::string node = kNodes + std::to_string(number);
  entries[node + "/properties"] = line_of(properties);
  entries[node + "/gpu_id"] = line_of(std::to_string(gpu_id));
  entries[node + "/name"] = line_of("ip discovery");
  entries[node + "/io_links"] = {Entry::Kind::kFolder, ""};
}

void add_nodes(Entries& entries, const Gpu& gpu, int index, int& nodes) {
  const int partitions = std::max(1, static_cast<int>(gpu.mig.size()));
  for (int partition = 0; partition < partitions; ++partition) {
    const double mib = gpu.mig.empty()
                           ? gpu.card.memory_total_mib
                           : gpu.mig[static_cast<std::size_t>(partition)].memory_total_mib;
    entries[kNodes + std::to_string(nodes) + "/mem_banks/0/properties"] =
        line_of("heap_type 1\nsize_in_bytes " + std::to_string(bytes_of(mib)));
    add_node(entries, nodes++,
             "cpu_cores_count 0\nsimd_count 152\narray_count 4\nsimd_arrays_per_engine 1\n"
             "cu_per_simd_array 10\nhive_id 0\nvendor_id 4098\ndomain 0\nlocation_id " +
                 std::to_string(static_cast<int>(bus_of(index) << 8) + partition) +
                 "\ndrm_render_minor " + std::to_string(render_minor_of(index) + partition) +
                 "\nunique_id " + std::to_string(unique_id_of(gpu)) + "\nnum_xcc " +
                 std::to_string(8 / partitions),
             gpu_id_of(index, partition));
  }
}

void add_identity(Entries& entries, const Gpu& gpu, int index) {
  const std::string card = folder_of(index);
  const std::string device_id = hex_of(gpu.card.pci_device_id >> 16, 4);
  entries[card + "/uevent"] =
      line_of("DRIVER=amdgpu\nPCI_ID=1002:" + device_id + "\nPCI_SLOT_NAME=" + address_of(index));
  entries[card + "/device"] = line_of("0x" + device_id);
  entries[card + "/product_name"] = line_of(gpu.name);
  entries["bus/pci/drivers/amdgpu/" + address_of(index)] = link_to(card);
  for (const std::string& name :
       {"card" + std::to_string(index), "renderD" + std::to_string(render_minor_of(index))}) {
    const std::string node = std::string(card).append("/drm/").append(name);
    entries[node + "/device"] = link_to(card);
    entries["class/drm/" + name] = link_to(node);
  }
  const std::string hwmon = card + "/hwmon/hwmon" + std::to_string(index) + "/";
  for (const auto& [name, text] : {std::pair{"name", "amdgpu"},
                                   {"power1_label", "PPT"},
                                   {"freq1_label", "sclk"},
                                   {"freq2_label", "mclk"},
                                   {"temp2_label", "junction"},
                                   {"temp3_label", "mem"}})
    entries[hwmon + name] = line_of(text);
  if (gpu.card.family != Family::kHbm) entries[hwmon + "temp1_label"] = line_of("edge");
}

// A fault's `call` is the start of the file's name.
std::optional<Entry> after_faults(const DeviceCall& gpu, std::string_view name, Entry entry) {
  for (const Fault& fault : gpu.machine().scenario.faults) {
    if (!fault.strikes(gpu.index(), name, gpu.now_s())) continue;
    if (fault.kind == FaultKind::kVanish) return std::nullopt;
    if (fault.kind == FaultKind::kHang) entry.kind = Entry::Kind::kBlocking;
    if (fault.kind == FaultKind::kError) entry = {Entry::Kind::kFolder, ""};
    if (fault.kind == FaultKind::kEmpty) entry.text.clear();
    if (fault.kind == FaultKind::kGarbage) entry.text = "7\x1b[2J\xFF\xFE 0x";
  }
  return entry;
}

bool is_alive(pid_t pid) { return kill(pid, 0) == 0 || errno == EPERM; }

}  // namespace

Tree::Tree(Machine& machine) : machine_(machine), watched_(machine.scenario.gpus.size()) {
  for (int index = 0; const Gpu& gpu : machine.scenario.gpus) {
    for (int i = 0; gpu.card.is_amd() && i < std::max(1, static_cast<int>(gpu.mig.size())); ++i)
      gpu_ids_.push_back(gpu_id_of(index, i));
    ++index;
  }
}

Entries Tree::frame() const {
  Entries entries{{kMarker, line_of("")}};
  int nodes = 1;
  for (int index = 0; const Gpu& gpu : machine_.scenario.gpus) {
    entries[folder_of(index) + "/vendor"] =
        line_of("0x" + hex_of(gpu.card.pci_device_id & 0xFFFF, 4));
    entries[folder_of(index) + "/class"] = line_of("0x030000");
    entries["bus/pci/devices/" + address_of(index)] = link_to(folder_of(index));
    if (gpu.card.is_amd()) add_nodes(entries, gpu, index, nodes);
    ++index;
  }
  if (nodes == 1) return entries;
  add_node(entries, 0, "cpu_cores_count 16\nsimd_count 0", 0);
  entries["module/amdgpu/initstate"] = line_of("live");
  entries["module/amdgpu/version"] = line_of("6.14.14");
  return entries;
}

void Tree::update_table(const DeviceCall& gpu) {
  Watched& watched = watched_[static_cast<std::size_t>(gpu.index())];
  TableReadings& table = watched.table;
  const Gpu& spec = gpu.spec();
  const double step_s = gpu.now_s() - table.time_s;
  const std::uint64_t reasons = clock_event_reasons(gpu).value;
  table.time_s = gpu.now_s();
  table.is_power_throttled = (reasons & kPowerReasons) != 0;
  table.is_heat_throttled = (reasons & kHeatReasons) != 0;
  table.power_throttled_s += table.is_power_throttled ? step_s : 0;
  table.heat_throttled_s += table.is_heat_throttled ? step_s : 0;
  table.hotspot_c = temperature_c(gpu, 0).value + (gpu.card().family == Family::kHbm ? 0 : 8);
  table.power_w = (power_mw(gpu, spec.instant_power).value + 500) / 1000;
  table.energy_j = spec.energy_scale * static_cast<double>(energy_mj(gpu).value) / 1000;
  const auto sensed_pct = [&](const LoadHistory& history) {
    return 100 * sensed(history, spec.utilization, gpu.now_s());
  };
  table.busy_pct = gpu.reported(Metric::kUtilization, sensed_pct(gpu.state().load));
  table.memory_busy_pct =
      gpu.reported(Metric::kMemoryUtilization, sensed_pct(gpu.state().work) * kMemoryActivity);

  table.partition_busy_pct.resize(std::max<std::size_t>(spec.mig.size(), 1));
  if (spec.mig.empty()) table.partition_busy_pct[0] = table.busy_pct;
  const double window_s = gpu.now_s() - watched.sensed_s;
  if (window_s < spec.utilization.period_s) return;
  watched.sensed_s = gpu.now_s();
  for (std::size_t i = 0; i < spec.mig.size(); ++i) {
    const double busy_s = gpu.state().instance_work_s[i] + gpu.state().instance_spin_s[i];
    const double pct = 100 * (busy_s - std::exchange(watched.busy_s[i], busy_s)) / window_s;
    table.partition_busy_pct[i] = gpu.reported(Metric::kUtilization, pct);
  }
}

void Tree::add_card(const DeviceCall& gpu, Entries& entries) {
  const Gpu& spec = gpu.spec();
  const TableReadings& table = watched_[static_cast<std::size_t>(gpu.index())].table;
  const auto add = [&](const std::string& folder, const std::string& name, Entry entry) {
    entries.erase(folder + name);
    if (auto shown = after_faults(gpu, name, std::move(entry))) entries[folder + name] = *shown;
  };
  add_identity(entries, spec, gpu.index());
  const std::string card = folder_of(gpu.index()) + "/";
  const bool is_asleep = spec.sleeps && gpu.state().awake.level() == 0;
  entries[card + "power/runtime_status"] = line_of(is_asleep ? "suspended" : "active");
  add(card, "gpu_metrics", {Entry::Kind::kFile, metrics_table(spec.card.gpu_metrics, table)});
  add(card, "gpu_busy_percent", line_of(table.busy_pct));
  if (!is_apu(spec)) add(card, "mem_busy_percent", line_of(table.memory_busy_pct));

  double used_mib = spec.mig.empty() ? gpu.used_mib(kWholeGpu) : 0;
  for (int i = 0; i < static_cast<int>(spec.mig.size()); ++i) used_mib += gpu.used_mib(i);
  const std::uint64_t used = gpu.forced(Metric::kMemoryUsed).value_or(bytes_of(used_mib));
  const double total_mib = spec.card.memory_total_mib;
  add(card, "mem_info_vram_total", line_of(bytes_of(is_apu(spec) ? kCarveOutMib : total_mib)));
  add(card, "mem_info_gtt_total",
      line_of(bytes_of(is_apu(spec) ? total_mib - kCarveOutMib : 16384)));
  add(card, "mem_info_vram_used", line_of(is_apu(spec) ? 0 : used));
  add(card, "mem_info_gtt_used", line_of(is_apu(spec) ? used : 0));

  const std::string hwmon = card + "hwmon/hwmon" + std::to_string(gpu.index()) + "/";
  const auto add_sensor = [&](const std::string& name, const Reading& reading, std::uint64_t unit) {
    if (reading.status == kSuccess) add(hwmon, name, line_of(reading.value * unit));
  };
  const bool is_radeon = spec.card.family == Family::kGeForce;
  add_sensor(is_radeon ? "power1_average" : "power1_input", power_mw(gpu, spec.instant_power),
             1000);
  add_sensor("power1_cap", power_limit_mw(gpu), 1000);
  add_sensor("power1_cap_default", default_power_limit_mw(gpu), 1000);
  if (spec.card.family != Family::kHbm) add_sensor("temp1_input", temperature_c(gpu, 0), 1000);
  add_sensor("temp2_input", table.hotspot_c, 1000);
  add_sensor("temp3_input", memory_temperature_c(gpu), 1000);
  add_sensor("freq1_input", clock_mhz(gpu, 1), 1'000'000);
  add_sensor("freq2_input", clock_mhz(gpu, 2), 1'000'000);
  if (is_radeon) {
    add_sensor("pwm1", fan_pct(gpu).value * 255 / 100, 1);
    add_sensor("pwm1_max", 255U, 1);
    add_sensor("fan1_input", fan_pct(gpu), 30);
  }
  for (const auto& [name, clock] : {std::pair{"pp_dpm_sclk", 1U}, {"pp_dpm_mclk", 2U}}) {
    if (const Reading mhz = clock_mhz(gpu, clock); mhz.status == kSuccess)
      add(card, name, line_of("0: " + std::to_string(mhz.value) + "Mhz *"));
  }

  for (const Process& process : gpu.listed_processes()) {
    if (process.kind == ProcessKind::kGraphics) continue;
    const std::string folder = "class/kfd/kfd/proc/" + std::to_string(process.pid) + "/";
    for (const int id : gpu_ids_)
      entries.try_emplace(folder + "vram_" + std::to_string(id), line_of("0"));
    const std::string id = std::to_string(gpu_id_of(gpu.index(), process.instance));
    entries[folder + "pasid"] = line_of(process.pid);
    entries[std::string(folder).append("queues/").append(id).append("/gpuid")] = line_of(id);
    add(folder, "vram_" + id, line_of(bytes_of(std::max(process.memory_mib.value_or(0), 1.0))));
  }
}

Entries Tree::look() {
  Entries entries;
  const Scenario& scenario = machine_.scenario;
  for (auto index = static_cast<int>(scenario.nvidia_count());
       index < static_cast<int>(scenario.gpus.size()); ++index) {
    const DeviceCall gpu(machine_, {index, kWholeGpu}, "");
    entries["class/kfd/kfd/proc"] = {Entry::Kind::kFolder, ""};
    update_table(gpu);
    const auto is_lost = [&](const Fault& fault) { return gpu.suffers(fault, FaultKind::kLost); };
    if (std::none_of(scenario.faults.begin(), scenario.faults.end(), is_lost))
      add_card(gpu, entries);
  }
  return entries;
}

void serve_sysfs(Machine& machine, const std::filesystem::path& root) {
  namespace fs = std::filesystem;
  const fs::path whole = fs::absolute(root);
  fs::create_directories(whole);
  if (!fs::is_empty(whole))
    throw std::runtime_error(root.string() + " is not empty; name a new folder");
  Tree tree(machine);
  Folder(whole).show(tree.frame());
  Folder folder(whole);
  folder.show(tree.look());
  if (machine.scenario.nvidia_count() == machine.scenario.gpus.size()) return;

  const pid_t owner = getppid();
  const pid_t child = fork();
  if (child < 0) throw std::runtime_error("no process can be started");
  if (child > 0) return;
  // Whoever reads the caller's output waits for all who hold it.
  setsid();
  const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int stream : {0, 1, 2}) dup2(nothing, stream);
  while (is_alive(owner) && fs::exists(whole / kMarker)) {
    folder.show(tree.look());
    sleep_seconds(kUpdateEveryS);
  }
}

}  // namespace gputape::sim

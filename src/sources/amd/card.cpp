#include "sources/amd/card.hpp"

#include <fmt/format.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/files/files.hpp"
#include "sources/sysfs.hpp"

namespace gputape::sources::amd {
namespace {

// In the order of File. A sensor's number differs between cards, so some go by their labels.
struct Naming {
  std::string_view name;
  bool is_frequent = false;
  std::string_view sensor = {};
  std::array<std::string_view, 2> labels = {};  // the first that the card has
};

constexpr std::array<Naming, kFileCount> kNamings{{
    {"power/runtime_status", true},
    {"gpu_metrics"},
    {"gpu_busy_percent", true},
    {"mem_busy_percent", true},
    {"mem_info_vram_used", true},
    {"mem_info_vram_total"},
    {"mem_info_gtt_used", true},
    {"mem_info_gtt_total"},
    {"pp_dpm_sclk"},
    {"pp_dpm_mclk"},
    {"power1_input", true},
    {"power1_average", true},
    {"power1_cap"},
    {"power1_cap_default"},
    {"temperature", false, "temp", {"edge", "junction"}},
    {"memory temperature", false, "temp", {"mem"}},
    {"clock", false, "freq", {"sclk"}},
    {"memory clock", false, "freq", {"mclk"}},
    {"pwm1"},
    {"fan1_input"},
    {"fan1_max"},
}};

constexpr size_t slot(File file) { return static_cast<size_t>(file); }

std::string labelled_file(const std::string& hwmon, const Naming& naming) {
  constexpr int kMostSensors = 3;
  for (const std::string_view label : naming.labels) {
    for (int number = 1; number <= kMostSensors && !label.empty(); ++number) {
      const std::string stem = fmt::format("{}/{}{}", hwmon, naming.sensor, number);
      if (read_attribute(stem + "_label") == label) return stem + "_input";
    }
  }
  return "";
}

Result unreadable(File file, std::string_view text) {
  return {Outcome::passing,
          fmt::format("{} {}", kNamings[slot(file)].name,
                      trim(text).empty() ? "is empty" : "holds an invalid value")};
}

}  // namespace

std::map<std::string, CallCost> Meters::costs() const {
  std::map<std::string, CallCost> by_name{{"kfd/proc", processes.cost()}};
  for (size_t i = 0; i < kFileCount; ++i) by_name.emplace(kNamings[i].name, files[i].cost());
  std::erase_if(by_name, [](const auto& of) { return of.second.count == 0; });
  return by_name;
}

Card::Card(std::string folder, bool is_partitioned, std::shared_ptr<Meters> meters)
    : folder_(std::move(folder)), is_partitioned_(is_partitioned), meters_(std::move(meters)) {
  find_files();
}

std::shared_ptr<const Card::Paths> Card::paths() const {
  const std::lock_guard lock(mutex_);
  return paths_;
}

void Card::find_files() {
  auto found = std::make_shared<Paths>();
  const auto monitors = names_in(folder_ + "/hwmon");
  found->hwmon = folder_ + "/hwmon/" + (monitors && !monitors->empty() ? monitors->front() : "-");
  for (size_t i = 0; i < kFileCount; ++i) {
    const std::string& folder = i < slot(File::power_input) ? folder_ : found->hwmon;
    found->files[i] = kNamings[i].sensor.empty() ? fmt::format("{}/{}", folder, kNamings[i].name)
                                                 : labelled_file(folder, kNamings[i]);
    found->were_there[i] = os::file_status(found->files[i]).has_value();
  }
  const std::lock_guard lock(mutex_);
  paths_ = std::move(found);
}

bool Card::has(File file) const { return paths()->were_there[slot(file)]; }

bool Card::has_north_bridge() const {
  return read_attribute(paths()->hwmon + "/in1_label") == "vddnb";
}

// The state of power is the bus's file, and outlasts the driver's.
bool Card::is_gone() const {
  const auto all = paths();
  bool had_any = false;
  for (size_t i = slot(File::runtime_status) + 1; i < kFileCount; ++i) {
    if (all->were_there[i] && os::file_status(all->files[i])) return false;
    had_any |= all->were_there[i];
  }
  return had_any;
}

Result Card::failure(File file, int error) {
  // Newer kernels refuse, where older ones would wake the card.
  if (error == EPERM || error == EBUSY) return {Outcome::asleep, kAsleep};
  if (error == EACCES) return {Outcome::denied, "no permission"};
  if (error == EOPNOTSUPP || error == EINVAL) return {Outcome::unsupported, "not supported"};
  const std::string_view name = kNamings[slot(file)].name;
  if (error != ENOENT && error != ENODEV)
    return {Outcome::passing, fmt::format("{}: {}", name, errno_text(error))};
  if (is_gone()) return {Outcome::lost, "its driver was unbound from it"};
  const bool was_there = has(file);
  // A driver that is bound again numbers that folder anew.
  if (!os::file_status(paths()->hwmon) && os::file_status(folder_ + "/hwmon")) find_files();
  return was_there ? Result{Outcome::passing, fmt::format("{} has vanished", name)}
                   : Result{Outcome::unsupported, "not supported"};
}

// Opening costs more than reading, so a file that is read at each tick stays open. It is opened
// anew every 2 s, so that a card which is reset or bound again needs no further care.
std::shared_ptr<const Card::Opened> Card::open(File file, SteadyTime now) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<const Opened> opened = recent_[slot(file)].opened;
  lock.unlock();
  if (opened && now - opened->at < std::chrono::seconds(2)) {
    const auto status = os::file_status(opened->file.get());
    if (status && status->has_name) return opened;
  }
  opened = std::make_shared<Opened>(Opened{os::open_to_read(paths()->files[slot(file)]), now});
  if (!opened->file || !kNamings[slot(file)].is_frequent) return opened;
  lock.lock();
  recent_[slot(file)].opened = opened;
  return opened;
}

Answer<std::string> Card::read(File file) {
  std::array<char, 4096> page;
  const SteadyTime started = os::steady_now();
  const auto opened = open(file, started);
  const std::ptrdiff_t size = opened->file ? os::read_from_start(opened->file.get(), page) : -1;
  const int error = errno;
  if (opened->file) meters_->files[slot(file)].charge(started);
  if (size < 0) return {failure(file, error)};
  return {{}, std::string(page.data(), static_cast<size_t>(size))};
}

Answer<std::string> Card::text(File file) {
  constexpr std::chrono::milliseconds kSameTick(10);
  if (!is_partitioned_ && file != File::runtime_status && file != File::gpu_metrics)
    return read(file);
  Recent& recent = recent_[slot(file)];
  if (const std::lock_guard lock(mutex_);
      recent.read_at && os::steady_now() - *recent.read_at < kSameTick)
    return recent.answer;
  Answer<std::string> answer = read(file);
  const std::lock_guard lock(mutex_);
  recent.read_at = os::steady_now();
  recent.answer = answer;
  return answer;
}

bool Card::is_asleep() {
  return has(File::runtime_status) && text(File::runtime_status).value.starts_with("suspend");
}

Answer<double> Card::number(File file, double unit) {
  const Answer<std::string> read = text(file);
  if (!read.result.is_ok()) return {read.result};
  const auto value = parse_number<std::int64_t>(trim(read.value));
  if (!value) return {unreadable(file, read.value)};
  return {{}, static_cast<double>(*value) * unit};
}

Answer<double> Card::level_mhz(File file) {
  const Answer<std::string> read = text(file);
  if (!read.result.is_ok()) return {read.result};
  // As in "1: 789Mhz *".
  for (const std::string_view line : split(read.value, '\n')) {
    const std::string_view level = trim(line.substr(line.find(':') + 1));
    const auto mhz = parse_number<int>(level.substr(0, level.find('M')));
    if (mhz && level.ends_with('*')) return {{}, static_cast<double>(*mhz)};
  }
  return {{Outcome::no_data, "the driver marks no clock level as current"}};
}

Answer<GpuMetrics> Card::metrics() {
  const Answer<std::string> read = text(File::gpu_metrics);
  if (!read.result.is_ok()) return {read.result};
  auto decoded = decode_gpu_metrics(read.value);
  if (!decoded) return {unreadable(File::gpu_metrics, read.value)};
  Result result;
  if (!decoded->is_known) {
    result = {Outcome::unsupported, fmt::format("gpu_metrics {}.{} is not known to this release",
                                                decoded->format, decoded->revision)};
  }
  return {result, std::move(*decoded)};
}

}  // namespace gputape::sources::amd

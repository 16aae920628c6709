#include "sources/nvidia/sensors.hpp"

#include <bit>
#include <limits>
#include <memory>
#include <utility>

#include "model/sensors/clock_reasons.hpp"
#include "os/system/environment.hpp"

namespace gputape::sources::nvml {
namespace {

template <class Newer, class Older>
Status ask(ApiVariant& variant, Newer newer, Older older) {
  if (variant == ApiVariant::older) return older();
  Status status = newer();
  if (variant == ApiVariant::newer) return status;
  if (status == Status::success) {
    variant = ApiVariant::newer;
  } else if (is_unsupported(status)) {
    status = older();
    if (status == Status::success) variant = ApiVariant::older;
  }
  return status;
}

FieldValue field_request(unsigned field) {
  FieldValue request{};
  request.field = field;
  request.status = Status::not_supported;
  return request;
}

double value_of(const FieldValue& field) {
  switch (field.type) {
    case ValueType::f64:
      return std::bit_cast<double>(field.bits);
    case ValueType::u32:
      return static_cast<std::uint32_t>(field.bits);
    case ValueType::ulong:
    case ValueType::u64:
      return static_cast<double>(field.bits);
    case ValueType::i64:
      return static_cast<double>(static_cast<std::int64_t>(field.bits));
    case ValueType::i32:
      return static_cast<std::int32_t>(field.bits);
    case ValueType::u16:
      return static_cast<std::uint16_t>(field.bits);
  }
  return std::numeric_limits<double>::quiet_NaN();
}

// A call succeeds if any field was filled; each field has its own verdict.
Status field_status(Status call, const FieldValue& field) {
  return call == Status::success ? field.status : call;
}

bool was_quick(SteadyTime started) {
  return os::steady_now() - started < std::chrono::microseconds(200);
}

constexpr std::array<std::pair<unsigned, Metric>, 8> kGpmMetrics{{
    {kGpmSmActivity, Metric::sm_active_pct},
    {kGpmSmOccupancy, Metric::sm_occupancy_pct},
    {kGpmTensorActivity, Metric::tensor_active_pct},
    {kGpmDramActivity, Metric::dram_active_pct},
    {kGpmPcieTx, Metric::pcie_tx_mib_per_s},
    {kGpmPcieRx, Metric::pcie_rx_mib_per_s},
    {kGpmNvlinkTx, Metric::nvlink_tx_mib_per_s},
    {kGpmNvlinkRx, Metric::nvlink_rx_mib_per_s},
}};

std::vector<Metric> gpm_metrics() {
  std::vector<Metric> metrics;
  metrics.reserve(kGpmMetrics.size());
  for (const auto& [id, metric] : kGpmMetrics) metrics.push_back(metric);
  return metrics;
}

}  // namespace

Sensors::Sensors(Library& library, const Gpu& gpu)
    : library_(library), own_(gpu.own), board_(gpu.board), gpu_instance_(gpu.gpu_instance) {
  // The older call is nvidia-smi's `power.draw`, which the replaced scripts showed.
  if (os::environment_value("GPUTAPE_POWER_READING") == "usual") power_api_ = ApiVariant::older;
}

std::string_view Sensors::power_reading() const {
  return power_api_ == ApiVariant::newer   ? "instant"
         : power_api_ == ApiVariant::older ? "usual"
                                           : "";
}

void Sensors::put(Metric metric, Status status, double value) {
  readings_.push_back({metric, result_of(status), value});
}

const std::vector<Sensors::Sensor>& Sensors::table() {
  using enum Metric;
  static const std::vector<Sensor> sensors{
      {{"utilization", true, {utilization_pct, memory_busy_pct}},
       [](Sensors& of) { of.read_utilization(); }},
      {{"memory", true, {memory_used_mib, memory_free_mib, memory_total_mib}},
       [](Sensors& of) { of.read_memory(); }},
      {{"power", true, {power_w}}, [](Sensors& of) { of.read_power(); }},
      {{"energy", true, {energy_j}}, [](Sensors& of) { of.read_energy(); }},
      {{"power limit", false, {power_limit_w}},
       [](Sensors& of) { of.read_number(power_limit_w, of.library_.power_limit, 1e-3); }},
      {{"temperature", false, {temperature_c}}, [](Sensors& of) { of.read_temperature(); }},
      {{"memory temperature", false, {memory_temperature_c}},
       [](Sensors& of) { of.read_memory_temperature(); }},
      {{"fan", false, {fan_pct}},
       [](Sensors& of) { of.read_number(fan_pct, of.library_.fan_speed, 1); }},
      {{"SM clock", false, {sm_clock_mhz}},
       [](Sensors& of) { of.read_clock(sm_clock_mhz, kClockSm); }},
      {{"memory clock", false, {memory_clock_mhz}},
       [](Sensors& of) { of.read_clock(memory_clock_mhz, kClockMemory); }},
      {{"clock reasons", false, {clock_event_reasons, power_throttled_pct, thermal_throttled_pct}},
       [](Sensors& of) { of.read_clock_reasons(); }},
      {{"GPM", false, gpm_metrics(), true}, [](Sensors& of) { of.read_gpm(); }},
  };
  return sensors;
}

std::span<const Probe> Sensors::probes() {
  static const std::vector<Probe> probes = [] {
    std::vector<Probe> all;
    for (const Sensor& sensor : table()) all.push_back(sensor.probe);
    return all;
  }();
  return probes;
}

std::span<const Reading> Sensors::read(size_t probe) {
  readings_.clear();
  table()[probe].read(*this);
  return readings_;
}

void Sensors::read_number(Metric metric, Library::OfDevice<unsigned*>& ask, double scale) {
  unsigned number = 0;
  const Status status = ask(board_, &number);
  put(metric, status, number * scale);
}

void Sensors::read_clock(Metric metric, int clock) {
  unsigned mhz = 0;
  const Status status = library_.clock(board_, clock, &mhz);
  put(metric, status, mhz);
  if (clock == kClockSm) sm_mhz_ = status == Status::success ? mhz : 0;
}

void Sensors::read_utilization() {
  Utilization busy{};
  const Status status = library_.utilization(own_, &busy);
  // A MIG handle is refused as an invalid argument.
  const Status verdict = status == Status::invalid_argument ? Status::not_supported : status;
  put(Metric::utilization_pct, verdict, busy.gpu);
  // All bits set is NVML's way to leave out one value of several.
  const bool is_left_out = verdict == Status::success && busy.memory == ~0U;
  put(Metric::memory_busy_pct, is_left_out ? Status::not_supported : verdict, busy.memory);
}

void Sensors::read_memory_temperature() {
  FieldValue field = field_request(kFieldMemoryTemperature);
  const Status call = library_.field_values(board_, 1, &field);
  put(Metric::memory_temperature_c, field_status(call, field), value_of(field));
}

void Sensors::read_clock_reasons() {
  std::uint64_t reasons = 0;
  const Status status = library_.clock_reasons(board_, &reasons);
  put(Metric::clock_event_reasons, status, static_cast<double>(reasons));
  put(Metric::power_throttled_pct, status, is_among(reasons, kPowerThrottleReasons) ? 100 : 0);
  put(Metric::thermal_throttled_pct, status, is_among(reasons, kThermalThrottleReasons) ? 100 : 0);
}

void Sensors::read_memory() {
  MemoryV2 memory{};
  memory.version = version_word<MemoryV2>(2);
  Status status = ask(
      memory_api_, [&] { return library_.memory_v2(own_, &memory); },
      [&] {
        MemoryV1 old{};
        const Status answer = library_.memory_v1(own_, &old);
        memory = {0, old.total, 0, old.free, old.used};
        return answer;
      });
  // Cards with unified memory can answer with zeros instead of refusing.
  if (status == Status::success && memory.total == 0) status = Status::not_supported;
  const auto part_mib = [&](std::uint64_t bytes) {
    return bytes <= memory.total ? static_cast<double>(to_mib(bytes)) : -1;
  };
  put(Metric::memory_used_mib, status, part_mib(memory.used));
  put(Metric::memory_free_mib, status, part_mib(memory.free));
  put(Metric::memory_total_mib, status, part_mib(memory.total));
}

void Sensors::read_power() {
  double milliwatts = 0;
  const Status status = ask(
      power_api_, [&] { return read_power_field(milliwatts); },
      [&] {
        unsigned usual = 0;
        const Status answer = library_.power_usage(board_, &usual);
        milliwatts = usual;
        return answer;
      });
  put(Metric::power_w, status, milliwatts / 1000);
}

// A counter that is quick to read comes along, which saves a call. One that is not must have a call
// of its own, so that the budget slows it and not power.
Status Sensors::read_power_field(double& milliwatts) {
  // Fewer than would move the budget's median.
  constexpr int kSlowCallsToPart = 2;
  const bool with_energy = is_energy_quick_ && slow_joint_calls_ < kSlowCallsToPart;
  std::array fields{field_request(kFieldInstantPower), field_request(kFieldEnergy)};
  const SteadyTime started = os::steady_now();
  const Status call = library_.field_values(board_, with_energy ? 2 : 1, fields.data());
  if (with_energy) slow_joint_calls_ = was_quick(started) ? 0 : slow_joint_calls_ + 1;
  millijoules_.reset();
  if (field_status(call, fields[1]) == Status::success) millijoules_ = value_of(fields[1]);
  milliwatts = value_of(fields[0]);
  return field_status(call, fields[0]);
}

void Sensors::read_energy() {
  if (const auto with_power = std::exchange(millijoules_, std::nullopt)) {
    put(Metric::energy_j, Status::success, *with_power / 1000);
    return;
  }
  std::uint64_t millijoules = 0;
  const SteadyTime started = os::steady_now();
  const Status status = library_.total_energy(board_, &millijoules);
  is_energy_quick_ = status == Status::success && was_quick(started);
  put(Metric::energy_j, status, static_cast<double>(millijoules) / 1000);
}

void Sensors::read_temperature() {
  Temperature sensor{version_word<Temperature>(1), kSensorGpu, 0};
  const Status status = ask(
      temperature_api_, [&] { return library_.temperature_v(board_, &sensor); },
      [&] {
        unsigned celsius = 0;
        const Status answer = library_.temperature(board_, kSensorGpu, &celsius);
        sensor.celsius = static_cast<int>(celsius);
        return answer;
      });
  put(Metric::temperature_c, status, sensor.celsius);
}

Status Sensors::prepare_gpm() {
  if (gpm_later_ != nullptr) return Status::success;
  GpmSupport support{kGpmVersion, 0};
  Status status = library_.gpm_support(board_, &support);
  if (status == Status::success && support.supported == 0) status = Status::not_supported;
  if (status == Status::success && gpm_earlier_ == nullptr) {
    status = library_.gpm_allocate(&gpm_earlier_);
  }
  if (status == Status::success) status = library_.gpm_allocate(&gpm_later_);
  // A card without a live link would otherwise show a measured zero.
  for (unsigned link = 0; status == Status::success && link < kMostNvLinks && !has_nvlink_;
       ++link) {
    int active = 0;
    if (library_.nvlink_state(board_, link, &active) != Status::success) break;
    has_nvlink_ = active != 0;
  }
  return status;
}

// Tensor cores that are always active reach their peak only at the highest clock.
void Sensors::put_tensor_use(double active_pct) {
  if (!highest_sm_mhz_) {
    unsigned mhz = 0;
    highest_sm_mhz_ = library_.highest_clock(board_, kClockSm, &mhz) == Status::success ? mhz : 0;
  }
  if (sm_mhz_ == 0 || *highest_sm_mhz_ == 0 || !to_stored(Metric::tensor_active_pct, active_pct))
    return;
  put(Metric::tensor_use_pct, Status::success,
      active_pct * std::min(sm_mhz_, *highest_sm_mhz_) / *highest_sm_mhz_);
}

// Each sample ends one window and begins the next, so the windows leave no time out.
void Sensors::read_gpm() {
  constexpr Millis kShortestWindowMs = 150;
  if (gpm_sampled_at_ && millis_between(*gpm_sampled_at_, os::steady_now()) < kShortestWindowMs)
    return;
  Status status = prepare_gpm();
  if (status == Status::success) {
    status = gpu_instance_ == kNoInstance
                 ? library_.gpm_sample(own_, gpm_later_)
                 : library_.gpm_mig_sample(board_, gpu_instance_, gpm_later_);
  }
  if (status != Status::success) {
    gpm_sampled_at_.reset();
    for (const auto& [id, metric] : kGpmMetrics) put(metric, status, 0);
    return;
  }
  if (gpm_sampled_at_) {
    const auto request = std::make_unique<GpmRequest>();
    request->version = kGpmVersion;
    request->earlier = gpm_earlier_;
    request->later = gpm_later_;
    for (const auto& [id, metric] : kGpmMetrics) request->metrics[request->count++].id = id;
    status = library_.gpm_metrics(request.get());
    const GpmMetric* answer = request->metrics;
    for (const auto& [id, metric] : kGpmMetrics) {
      const bool absent = !has_nvlink_ && (id == kGpmNvlinkTx || id == kGpmNvlinkRx);
      const Status verdict = status == Status::success ? answer->status : status;
      put(metric, absent ? Status::not_supported : verdict, answer->value);
      if (id == kGpmTensorActivity && verdict == Status::success) put_tensor_use(answer->value);
      ++answer;
    }
  }
  std::swap(gpm_earlier_, gpm_later_);
  gpm_sampled_at_ = os::steady_now();
}

}  // namespace gputape::sources::nvml

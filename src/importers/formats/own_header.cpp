#include "importers/formats/own_header.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.hpp"
#include "importers/formats/name_words.hpp"

namespace gputape::importers {
namespace {

// What a name must state besides its terms.
enum class Needs : std::uint8_t { nothing, unit, gpu, gpu_or_unit, gpu_and_unit };

struct ReadingRule {
  Metric metric{};
  Terms terms = 0;
  Terms optional_terms = 0;
  Needs needs = Needs::nothing;
};

// Of two columns for one metric, that of the earlier rule is read.
constexpr auto kReadingRules = [] {
  using namespace term;
  using enum Metric;
  constexpr Terms kClock = term::clock;
  return std::to_array<ReadingRule>({
      {utilization_pct, utilization, graphics},
      {utilization_pct, usage, graphics, Needs::gpu},
      {utilization_pct, load, graphics, Needs::gpu},
      {utilization_pct, 0, 0, Needs::gpu_and_unit},
      {utilization_pct, sm | utilization},
      {utilization_pct, sm, 0, Needs::unit},
      {memory_busy_pct, memory | utilization},
      {memory_used_mib, memory | used},
      {memory_used_mib, memory, usage, Needs::unit},
      {memory_used_mib, used, 0, Needs::unit},
      {memory_free_mib, memory | free},
      {memory_free_mib, free, 0, Needs::unit},
      {memory_total_mib, memory | total},
      {memory_total_mib, total, 0, Needs::unit},
      {power_w, power, used | usage},
      {power_w, 0, used, Needs::unit},
      {power_limit_w, power | limit},
      {power_limit_w, limit, 0, Needs::unit},
      {temperature_c, temperature, graphics},
      {temperature_c, 0, 0, Needs::gpu_and_unit},
      {memory_temperature_c, memory | temperature},
      {fan_pct, fan, speed},
      {sm_clock_mhz, sm | kClock, speed},
      {sm_clock_mhz, sm, 0, Needs::unit},
      {sm_clock_mhz, graphics | kClock, speed},
      {sm_clock_mhz, graphics, 0, Needs::unit},
      {sm_clock_mhz, kClock, speed, Needs::gpu_or_unit},
      {sm_clock_mhz, 0, 0, Needs::gpu_and_unit},
      {memory_clock_mhz, memory | kClock, speed},
      {memory_clock_mhz, memory, 0, Needs::unit},
      {sm_active_pct, sm | active},
      {sm_occupancy_pct, sm | occupancy},
      {tensor_active_pct, tensor | active, graphics},
      {dram_active_pct, dram | active},
      {pcie_tx_mib_per_s, pcie | sent, 0, Needs::unit},
      {pcie_rx_mib_per_s, pcie | received, 0, Needs::unit},
      {nvlink_tx_mib_per_s, nvlink | sent, 0, Needs::unit},
      {nvlink_rx_mib_per_s, nvlink | received, 0, Needs::unit},
      {energy_j, energy, total | used, Needs::unit},
      {clock_event_reasons, throttle | reasons, kClock | active},
  });
}();

struct LabelRule {
  Label label{};
  Terms terms = 0;
  Terms optional_terms = 0;
};

constexpr auto kLabelRules = std::to_array<LabelRule>({
    {Label::index, term::gpu | term::index},
    {Label::index, term::gpu | term::id},
    {Label::index, term::gpu},
    {Label::uuid, term::uuid, term::gpu},
    {Label::bus_id, term::bus | term::id, term::gpu | term::pcie},
    {Label::name, term::gpu | term::name, term::model},
    {Label::name, term::gpu | term::model},
    {Label::host, term::node, term::name},
    {Label::index, term::index},
});

constexpr Terms kOwnerTerms = term::gpu | term::host | term::ram;
// Those that speak of a reading, as opposed to a time or a label.
constexpr Terms kReadingTerms = (term::time - 1) & ~kOwnerTerms;

enum class Owner : std::uint8_t { unsaid, gpu, host };

Owner owner_of(const NameWords& name) {
  if (name.has(term::host)) return Owner::host;
  if (name.has(term::gpu)) return Owner::gpu;
  return name.has(term::ram) ? Owner::host : Owner::unsaid;
}

bool has_what_it_needs(const NameWords& name, Needs needs) {
  const bool has_owner = owner_of(name) != Owner::unsaid;
  const bool has_unit = name.unit.has_value();
  if (needs == Needs::unit) return has_unit;
  if (needs == Needs::gpu) return has_owner;
  if (needs == Needs::gpu_or_unit) return has_owner || has_unit;
  return needs == Needs::nothing || (has_owner && has_unit);
}

// Whoever's reading it is.
const ReadingRule* rule_for(const NameWords& name) {
  for (const ReadingRule& rule : kReadingRules) {
    if ((name.terms & ~kOwnerTerms & ~rule.optional_terms) == rule.terms &&
        (!name.unit || name.unit->base == info(rule.metric).unit) &&
        has_what_it_needs(name, rule.needs)) {
      return &rule;
    }
  }
  return nullptr;
}

bool fits_label(const NameWords& name, const LabelRule& rule) {
  return !name.unit && !name.gpu && (name.terms & ~rule.optional_terms) == rule.terms;
}

// A bare "epoch" is more often a training's.
bool is_timestamp_name(const NameWords& name) {
  return (name.terms & ~(term::time | term::epoch | term::utc)) == 0 &&
         (name.has(term::time) || (name.has(term::epoch) && name.unit)) &&
         (!name.unit || name.unit->base == "s");
}

bool is_elapsed_name(const NameWords& name) {
  return (name.terms & ~(term::time | term::elapsed)) == 0 &&
         (name.unit ? name.unit->base == "s" : name.has(term::elapsed));
}

MetricColumn column_for(const NameWords& name, Metric metric) {
  MetricColumn column{.metric = metric, .gpu = name.gpu};
  if (name.unit) {
    column.factor = name.unit->factor;
  } else if (info(metric).unit == "MiB") {
    column.guess = UnitGuess::mib;
  } else if (name.has(term::active | term::occupancy) && info(metric).unit == "%") {
    // These come from DCGM, which gives them as ratios.
    column.guess = UnitGuess::ratio;
    column.factor = 100;
  } else if (info(metric).unit == "%") {
    column.guess = UnitGuess::percent;
  }
  return column;
}

class OwnHeader {
 public:
  explicit OwnHeader(Layout& layout) : layout_(layout), was_read_(layout.read_places()) {
    for (const std::string& name : layout.names) names_.push_back(words_of(name));
    // The name of a host is no reading of it.
    if (const auto place = layout.place_of(Label::host)) names_[*place] = {};
  }

  void add_times() {
    const auto timestamp = first_unread(is_timestamp_name);
    if (!layout_.timestamp && timestamp) {
      layout_.timestamp = timestamp;
      layout_.is_utc = names_[*timestamp].has(term::utc);
    }
    // "time_s" may count from 1970 or from the start, which only its cells show.
    if (layout_.elapsed || layout_.date) return;
    if (!layout_.timestamp) {
      layout_.elapsed = first_unread(is_elapsed_name);
    } else if (is_elapsed_name(names_[*layout_.timestamp])) {
      layout_.elapsed = layout_.timestamp;
    }
    if (!layout_.elapsed) return;
    layout_.elapsed_unit_s = names_[*layout_.elapsed].unit.value_or(Unit{}).factor;
  }

  void add_labels() {
    // Beside a bare "cpu", a bare "gpu" is sooner a reading.
    const bool has_bare_cpu = std::any_of(names_.begin(), names_.end(), [](const NameWords& name) {
      return name.terms == term::host && !name.unit;
    });
    for (const LabelRule& rule : kLabelRules) {
      std::optional<size_t>& held = layout_.labels[static_cast<size_t>(rule.label)];
      const auto place = first_unread([&](const auto& name) { return fits_label(name, rule); });
      if (held || !place) continue;
      if (rule.terms == term::gpu && has_bare_cpu) {
        layout_.ambiguous.push_back(*place);
        continue;
      }
      held = place;
      layout_.has_own_index |= rule.label == Label::index;
    }
  }

  void add_readings() {
    const std::vector<bool> is_read = layout_.read_places();
    const std::vector<Owner> owners = find_owners();
    // As in the output of --query-accounted-apps, where each row is one process's share.
    const bool is_of_processes =
        first_unread([](const NameWords& name) { return name.terms == term::process; }).has_value();
    std::map<std::pair<std::optional<int>, Metric>, size_t> best;
    for (size_t place = 0; place < names_.size(); ++place) {
      const NameWords& name = names_[place];
      if (is_read[place] || name.has(term::unknown) || owner_of(name) == Owner::host) continue;
      const ReadingRule* rule = rule_for(name);
      if (!rule || owners[place] == Owner::host || is_of_processes) {
        if (rule || name.has(kReadingTerms)) layout_.ambiguous.push_back(place);
        continue;
      }
      size_t& held = best.try_emplace({name.gpu, rule->metric}, place).first->second;
      if (rank(name) < rank(names_[held])) held = place;
    }
    // A line is of several numbered GPUs or of one without a number, never both.
    const bool is_numbered = !best.empty() && best.rbegin()->first.first &&
                             layout_.metrics.empty() && !layout_.names_gpus();
    for (const auto& [key, place] : best) {
      if (key.first.has_value() == is_numbered) add_reading(place, key.second);
    }
    std::stable_sort(layout_.metrics.begin(), layout_.metrics.end(),
                     [](const MetricColumn& left, const MetricColumn& right) {
                       return std::pair(left.gpu, left.metric) < std::pair(right.gpu, right.metric);
                     });
  }

  // A title, a sentence or a job's own output may hold a word such as "temperature" too.
  bool is_convincing() const {
    const std::vector<bool> is_read = layout_.read_places();
    const auto is_number = [](const std::string& name) { return parse_quantity(name).has_value(); };
    return std::count(is_read.begin(), is_read.end(), true) >= 2 &&
           std::count_if(layout_.names.begin(), layout_.names.end(), is_number) * 4 <=
               static_cast<std::ptrdiff_t>(layout_.width);
  }

 private:
  template <class Test>
  std::optional<size_t> first_unread(Test fits) const {
    for (size_t place = 0; place < names_.size(); ++place) {
      if (!was_read_[place] && fits(names_[place])) return place;
    }
    return std::nullopt;
  }

  static std::pair<bool, const ReadingRule*> rank(const NameWords& name) {
    return {owner_of(name) != Owner::gpu, rule_for(name)};
  }

  // Columns come in groups, so a reading that names no owner shares that of the one before it,
  // unless the host has a column of its own for the same thing.
  std::vector<Owner> find_owners() const {
    PerMetric<bool> host_has;
    Owner group = Owner::unsaid;
    for (const NameWords& name : names_) {
      if (group == Owner::unsaid) group = owner_of(name);
      const ReadingRule* rule = owner_of(name) == Owner::host ? rule_for(name) : nullptr;
      if (rule) host_has[rule->metric] = true;
    }
    std::vector<Owner> owners;
    for (const NameWords& name : names_) {
      const ReadingRule* rule = rule_for(name);
      if (owner_of(name) != Owner::unsaid) {
        group = owner_of(name);
      } else if (rule && (host_has[rule->metric] || name.has(term::sm | term::nvlink))) {
        group = Owner::gpu;
      }
      owners.push_back(group);
    }
    return owners;
  }

  // One of nvidia-smi's names gives way only where it may be the host's, as "memory_used" is beside
  // "cpu_percent" and "gpu_memory_used".
  void add_reading(size_t place, Metric metric) {
    const NameWords& name = names_[place];
    const auto is_rival = [&](const MetricColumn& held) {
      return held.metric == metric && held.gpu == name.gpu;
    };
    std::vector<MetricColumn>& metrics = layout_.metrics;
    if (const auto rival = std::find_if(metrics.begin(), metrics.end(), is_rival);
        rival != metrics.end()) {
      if (owner_of(name) != Owner::gpu || find_owners()[rival->place] != Owner::host) return;
      std::erase_if(metrics, is_rival);
    }
    MetricColumn column = column_for(name, metric);
    column.place = place;
    if (metric != Metric::clock_event_reasons) {
      metrics.push_back(column);
      return;
    }
    for (MetricColumn of_mask : columns_of_reasons()) {
      of_mask.place = place;
      of_mask.gpu = name.gpu;
      const auto is_held = [&](const MetricColumn& held) {
        return held.metric == of_mask.metric && held.gpu == name.gpu;
      };
      if (std::none_of(metrics.begin(), metrics.end(), is_held)) metrics.push_back(of_mask);
    }
  }

  Layout& layout_;
  std::vector<bool> was_read_;
  std::vector<NameWords> names_;
};

}  // namespace

bool add_own_columns(Layout& layout) {
  const bool has_fields = !layout.metrics.empty();
  // Among home-made names, "index" is not nvidia-smi's either.
  layout.has_own_index = !has_fields && layout.has(Label::index);
  OwnHeader header(layout);
  header.add_times();
  header.add_labels();
  header.add_readings();
  return has_fields || header.is_convincing();
}

bool is_plain_name(std::string_view name) {
  const NameWords words = words_of(name);
  const auto fits = [&](const LabelRule& rule) { return fits_label(words, rule); };
  // The last letter or two of any other word may look like a name or a unit.
  return name.size() > 2 && (rule_for(words) || is_timestamp_name(words) ||
                             std::any_of(kLabelRules.begin(), kLabelRules.end(), fits));
}

std::pair<Label, std::string_view> own_gpu_label(std::string_view cell) {
  constexpr size_t kUuidLength = 40;
  if (starts_with_digit(cell)) return {Label::index, cell};
  if (cell.starts_with("GPU-") && cell.size() == kUuidLength) return {Label::uuid, cell};
  const size_t digits_at = cell.find_last_not_of("0123456789") + 1;
  std::string_view word = cell.substr(0, digits_at);
  if (word.ends_with(':')) word.remove_suffix(1);
  if (digits_at < cell.size() && words_of(word).terms == term::gpu) {
    return {Label::index, cell.substr(digits_at)};
  }
  return {Label::name, cell};
}

}  // namespace gputape::importers

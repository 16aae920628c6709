#include "analysis/machine/users.hpp"

#include <tuple>

namespace gputape::analysis {
namespace {

// A record is written every 5 s, or at each reading if those are further apart.
constexpr Millis kUsageLagMs = 15'000;

struct TapedPart {
  size_t gpu = 0;
  TimeRange when;  // in the tape's own time: records that end in it count for this GPU
};

using TapedParts = std::map<SourceId, TapedPart>;

std::vector<TapedParts> parts_by_tape(const TapeSet& tapes, TimeRange range, MachineUsage& all) {
  std::vector<TapedParts> parts(tapes.size());
  for (size_t gpu = 0; gpu < tapes.gpus().size(); ++gpu) {
    TimeRange left = range;
    for (const Appearance& on : tapes.gpus()[gpu].appearances) {
      const TimeRange when = tapes.span(on.tape).within(left);
      if (when.empty() || !has_usage(tapes.facts(on.tape))) continue;
      parts[on.tape][on.source] = {gpu, when.shifted(-tapes.offset_ms(on.tape))};
      left.from_ms = when.to_ms + 1;
      all.when.extend(when);
      all.recorded_gpu_ms += when.length_ms();
      all.is_simulated |= tapes.facts(on.tape).is_simulated();
    }
    all.gpu_count += left.from_ms > range.from_ms ? 1 : 0;
  }
  return parts;
}

std::optional<Usage> usage_on(tape::TapeReader& tape, const TapedParts& parts) {
  std::optional<Usage> sum;
  const auto take = [&](Usage usage) {
    const auto is_left_out = [&](SourceId source) {
      return !parts.contains(source) || !parts.at(source).when.holds(usage.time_ms);
    };
    if (std::all_of(parts.begin(), parts.end(), [&](auto& of) { return is_left_out(of.first); }))
      return;
    std::erase_if(usage.accounts, [&](const auto& of) { return is_left_out(of.first.first); });
    std::erase_if(usage.processes, [&](const auto& of) { return is_left_out(of.source); });
    add_usage(sum, usage);
  };
  tape.for_each<Usage>(take, [&](const tape::Rollup& rollup) {
    const auto is_cut = [&](const auto& of) {
      const TimeRange when = rollup.usage->when();
      return !of.second.when.holds(when) && !of.second.when.within(when).empty();
    };
    if (!rollup.usage || std::any_of(parts.begin(), parts.end(), is_cut)) return false;
    take(*rollup.usage);
    return true;
  });
  return sum;
}

// A number is a user's only on its host.
class UserNames {
 public:
  explicit UserNames(const TapeSet& tapes) {
    for (size_t tape = 0; tape < tapes.size(); ++tape) {
      for (const auto& [pid, process] : tapes.facts(tape).processes) {
        if (!process.user.empty())
          names_[{tapes.facts(tape).header.host, process.uid}] = process.user;
      }
    }
  }

  std::string of(const std::string& host, UserId uid) const {
    const auto found = names_.find({host, uid});
    return found != names_.end() ? found->second : ProcessInfo{0, 0, uid}.user_label();
  }

 private:
  std::map<std::pair<std::string, UserId>, std::string> names_;
};

// By host, PID and start, so that one which lasts through many tapes is one.
using IdleStretches = std::map<std::tuple<std::string, std::uint32_t, Millis>, IdleStretch>;

void add_stretches(IdleStretches& stretches, const TapeSet& tapes, size_t tape,
                   const TapedParts& parts, const Usage& usage) {
  const tape::TapeFacts& facts = tapes.facts(tape);
  for (const ProcessState& state : usage.processes) {
    if (state.idle_ms == 0) continue;
    const TimeRange own = usage.idle_time_of(state);
    const TimeRange when = own.shifted(tapes.offset_ms(tape));
    IdleStretch& stretch = stretches[{facts.header.host, state.pid, when.from_ms}];
    if (stretch.gpus.empty() || when.to_ms > stretch.when.to_ms) {
      const ProcessInfo* process = facts.process_at(state.pid, own.to_ms);
      stretch = {facts.header.host,
                 process != nullptr ? *process : ProcessInfo{0, state.pid},
                 {},
                 0,
                 when};
    }
    const size_t gpu = parts.at(state.source).gpu;
    if (when.to_ms < stretch.when.to_ms ||
        std::count(stretch.gpus.begin(), stretch.gpus.end(), gpu) > 0)
      continue;
    stretch.gpus.push_back(gpu);
    stretch.memory_mib = stretch.memory_mib && state.memory_mib
                             ? std::optional(*stretch.memory_mib + *state.memory_mib)
                             : std::nullopt;
  }
}

}  // namespace

bool has_usage(const tape::TapeFacts& tape) {
  return tape.bulk_types.contains(tape::RecordType::usage);
}

std::optional<MachineUsage> usage_in(TapeSet& tapes, TimeRange range) {
  MachineUsage all;
  const std::vector<TapedParts> parts = parts_by_tape(tapes, range, all);
  if (all.gpu_count == 0) return std::nullopt;
  const UserNames names(tapes);
  std::map<std::string, UserUsage> by_name;
  IdleStretches stretches;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const auto usage =
        parts[tape].empty() ? std::nullopt : usage_on(tapes.reader(tape), parts[tape]);
    if (!usage) continue;
    const std::string& host = tapes.facts(tape).header.host;
    for (const auto& [key, account] : usage->accounts) {
      UserUsage& user = by_name[names.of(host, key.second)];
      user.hosts.insert(host);
      user.total.add(account);
    }
    for (const auto& [uid, mib] : usage->peaks_mib) {
      auto& peak_mib = by_name[names.of(host, uid)].memory_peak_mib;
      peak_mib = std::max(peak_mib.value_or(0), mib);
    }
    add_stretches(stretches, tapes, tape, parts[tape], *usage);
  }
  for (auto& [name, user] : by_name) {
    user.user = name;
    if (user.total.held_ms > 0) all.users.push_back(std::move(user));
  }
  std::stable_sort(all.users.begin(), all.users.end(),
                   [](const auto& a, const auto& b) { return a.total.held_ms > b.total.held_ms; });
  for (auto& [key, stretch] : stretches) {
    stretch.goes_on =
        stretch.when.to_ms + kUsageLagMs + tapes.memory_interval_ms() >= all.when.to_ms;
    if (!stretch.memory_mib || stretch.memory_mib >= kLargeHoldMib)
      all.idle.push_back(std::move(stretch));
  }
  std::stable_sort(all.idle.begin(), all.idle.end(), [](const auto& a, const auto& b) {
    return std::pair(a.goes_on, a.when.length_ms()) > std::pair(b.goes_on, b.when.length_ms());
  });
  return all;
}

}  // namespace gputape::analysis

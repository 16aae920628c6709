#include "analysis/diagnosis/signs/rank_course.hpp"

#include "analysis/stacks/joins.hpp"

namespace gputape::analysis {
namespace {

using Words = std::initializer_list<std::string_view>;

// Whether a frame is in a library's file that starts like one of those.
bool passes_through(const StackTable& table, StackId stack, Words paths) {
  for (; stack != kEmptyStack; stack = table.caller(stack)) {
    const CodeFile file = code_file(table.text(table.node(stack).file));
    const auto fits = [&](std::string_view start) { return file.path.starts_with(start); };
    if (file.owner != CodeFile::Owner::user && std::any_of(paths.begin(), paths.end(), fits))
      return true;
  }
  return false;
}

bool is_at_call(const StackTable& table, StackId stack, Words calls) {
  return std::count(calls.begin(), calls.end(), table.text(table.node(stack).call)) > 0;
}

// Null if it was not seen then.
const TimedStack* last_within(const ThreadSamples& thread, TimeRange when) {
  const auto last = std::find_if(thread.samples.rbegin(), thread.samples.rend(),
                                 [&](const TimedStack& of) { return when.holds(of.time_ms); });
  return last == thread.samples.rend() ? nullptr : &*last;
}

// A heartbeat that was caught in a few places leads a process whose main thread is deadlocked.
bool has_varied_work(const ThreadSamples& thread) {
  constexpr size_t kMostPlacesOfHeartbeat = 6;
  std::set<StackId> stacks;
  for (const TimedStack& sample : thread.samples) stacks.insert(sample.stack);
  return stacks.size() > kMostPlacesOfHeartbeat;
}

Profile read_closely(TapeSet& tapes, TimeRange range) {
  constexpr size_t kSamplesOfTape = 4096;
  return read_profile(tapes, range, std::max(kEnoughSamples, kSamplesOfTape * tapes.size()));
}

}  // namespace

RankCourse::RankCourse(const DiagnosisInput& run, TapeSet& tapes, TimeRange range)
    : run_(run), profile_(read_closely(tapes, range)), places_(profile_.table) {
  if (profile_.threads.empty()) return;
  processes_ = &tapes == &run.tapes ? processes_of(profile_, tapes, run.holders())
                                    : processes_of(profile_, tapes, holders_in(tapes, range));
  for (const PythonProcess& process : processes_) {
    if (process.role != Role::rank) continue;
    ranks_.push_back({&process, stays_of(*process.lead, places_)});
    const std::vector<TimedStack>& samples = process.lead->samples;
    seen_.extend({samples.front().time_ms, samples.back().time_ms});
    for (const TimedStack& sample : samples) blur_ms_ = std::max(blur_ms_, 2 * sample.weight_ms);
  }
}

const ThreadSamples* RankCourse::writer_in(const PythonProcess& process, const Stay& stay) const {
  const StackTable& table = profile_.table;
  if (const auto joined = joined_by(process, stay.usual, table)) {
    return may_be_waited_for(table, stay.usual.stack, joined->sample->stack) ? joined->thread
                                                                             : nullptr;
  }
  const ThreadSamples* lead = process.lead;
  if (lead->thread.is_main || has_varied_work(*lead)) return lead;
  const auto waits_for_lead = [&](const ThreadSamples* of) {
    const TimedStack* last = of->thread.is_main ? last_within(*of, stay.when) : nullptr;
    return last != nullptr && may_be_waited_for(table, last->stack, stay.usual.stack);
  };
  return std::any_of(process.threads.begin(), process.threads.end(), waits_for_lead) ? lead
                                                                                     : nullptr;
}

Periods RankCourse::writes(const Patience& patience, Millis lone_ms) const {
  // A thread's counter is read once a second, so it tells late of a line from before the stay.
  constexpr Millis kLateMs = 1100;
  Periods writes;
  for (const Rank& rank : ranks_) {
    for (const Stay& stay : rank.stays) {
      const bool is_brief = stay.when.length_ms() <= kLateMs;
      const ThreadSamples* writer = is_brief ? nullptr : writer_in(*rank.process, stay);
      if (writer == nullptr) continue;
      std::optional<Millis> last_ms;
      auto sample = std::partition_point(
          writer->samples.begin(), writer->samples.end(),
          [&](const TimedStack& of) { return of.time_ms <= stay.when.from_ms + kLateMs; });
      for (; sample != writer->samples.end() && sample->time_ms <= stay.when.to_ms; ++sample) {
        if (!sample->has_written) continue;
        const Millis time_ms = sample->time_ms;
        const bool is_another = last_ms && time_ms - *last_ms <= patience.long_ms;
        const bool may_be_first =
            time_ms - stay.when.from_ms <= lone_ms && seen_.to_ms - time_ms < lone_ms;
        if (is_another || may_be_first) writes.push_back({time_ms - 1, time_ms});
        last_ms = time_ms;
      }
    }
  }
  return unite(std::move(writes));
}

Periods RankCourse::still() const {
  Periods stays;
  Periods moves;
  for (const Rank& rank : ranks_) {
    Millis left_ms = TimeRange::kForever;
    for (const Stay& stay : rank.stays) {
      moves.push_back({std::min(left_ms, stay.when.from_ms - 1), stay.when.from_ms});
      stays.push_back(stay.when);
      left_ms = stay.when.to_ms;
    }
  }
  return without(unite(std::move(stays)), unite(std::move(moves)));
}

size_t RankCourse::processes_on(size_t tape) const {
  return static_cast<size_t>(
      std::count_if(processes_.begin(), processes_.end(),
                    [&](const PythonProcess& of) { return of.lead->tape == tape; }));
}

StandingRank RankCourse::standing(const PythonProcess& process, const Stay& stay) {
  const StackTable& table = profile_.table;
  const auto joined = joined_by(process, stay.usual, table);
  const TimedStack& sample = joined ? *joined->sample : stay.usual;
  const StackId stack = sample.stack;
  StandingRank rank;
  rank.stack = stack_of(process, profile_, sample);
  rank.place = places_.broadly(stack);
  rank.tape = process.lead->tape;
  rank.gpu = main_gpu_of(run_.holders(), run_.tapes, process.lead->host, process.lead->thread.pid);
  rank.activity = places_.site(stack).activity;
  rank.waits_for_peers = places_.waits_for_peers(stack);
  rank.waits_for_network =
      passes_through(table, stack, {"socket.py", "ssl.py", "http/", "grpc/", "ray/"}) ||
      is_at_call(table, stack, {"recv", "recv_into", "send", "sendall"});
  rank.waits_for_program = passes_through(table, stack, {"subprocess.py"}) ||
                           is_at_call(table, stack, {"system", "waitpid"});
  const bool waits_for_child =
      rank.waits_for_program ||
      passes_through(table, stack,
                     {"concurrent/futures/_base.py", "multiprocessing/pool.py", "joblib/"});
  rank.is_busy_loop = stay.is_busy_loop;
  rank.may_compute =
      !rank.waits_for_peers && !stay.is_busy_loop && (waits_for_child || !places_.wait_of(stack));
  return rank;
}

void RankCourse::add_gone_ranks(Standstill& found) {
  std::set<std::optional<int>> present{std::nullopt};
  for (const StandingRank& rank : found.ranks) present.insert(rank.stack.process.rank);
  std::multimap<Millis, const Rank*, std::greater<>> by_end;
  for (const Rank& rank : ranks_) by_end.emplace(rank.stays.back().when.to_ms, &rank);
  for (const auto& [end_ms, rank] : by_end) {
    const auto last = std::find_if(rank->stays.rbegin(), rank->stays.rend(),
                                   [](const Stay& of) { return of.usual.stack != kEmptyStack; });
    if (end_ms >= found.when.to_ms - blur_ms_ || last == rank->stays.rend() ||
        !present.insert(rank->process->lead->thread.rank).second) {
      continue;
    }
    StandingRank gone;
    gone.stack = stack_of(*rank->process, profile_, last->usual);
    gone.stack.is_suspect = gone.is_gone = true;
    gone.tape = rank->process->lead->tape;
    found.ranks.push_back(std::move(gone));
  }
}

bool RankCourse::has_server(const PythonProcess& process, TimeRange when) {
  const auto serves = [&](const ThreadSamples* thread) {
    const TimedStack* last = last_within(*thread, when);
    if (last == nullptr) return false;
    // Trainings have these too.
    if (passes_through(profile_.table, last->stack,
                       {"multiprocessing/resource_sharer.py", "multiprocessing/managers.py",
                        "wandb/", "prometheus_client/", "fsspec/"})) {
      return false;
    }
    return places_.site(last->stack).activity == Activity::serving ||
           passes_through(profile_.table, last->stack, {"grpc/_server.py"});
  };
  return process.role != Role::worker &&
         std::any_of(process.threads.begin(), process.threads.end(), serves);
}

bool RankCourse::has_other_work(TimeRange when) {
  return std::any_of(processes_.begin(), processes_.end(), [&](const PythonProcess& process) {
    return std::any_of(process.threads.begin(), process.threads.end(), [&](auto* thread) {
      const bool is_judged = process.role == Role::rank && thread == process.lead;
      return !is_judged && moves_in(*thread, when, places_);
    });
  });
}

Standstill RankCourse::at(TimeRange when, Millis patience_ms) {
  constexpr size_t kFewestToStand = 3;
  Standstill found{when, {}, {}};
  const TimeRange lately = when.within({when.to_ms - patience_ms - blur_ms_, when.to_ms});
  std::set<PlaceId> places;
  for (const Rank& rank : ranks_) {
    const auto stay = std::find_if(rank.stays.begin(), rank.stays.end(), [&](const Stay& of) {
      return of.samples >= kFewestToStand &&
             2 * of.when.within(when).length_ms() >= std::min(patience_ms, when.length_ms());
    });
    if (stay == rank.stays.end()) continue;
    const StandingRank& own = found.ranks.emplace_back(standing(*rank.process, *stay));
    places.insert(own.place);
    found.is_excused |= own.activity == Activity::serving ||
                        (!own.waits_for_peers && own.activity != Activity::loader &&
                         has_server(*rank.process, lately));
  }
  if (found.has([](const StandingRank& of) { return of.waits_for_peers; })) {
    const size_t standing = found.ranks.size();
    add_gone_ranks(found);
    found.has_absentee = places.size() > 1 || found.ranks.size() > standing;
  } else if (!found.has([](const StandingRank& of) { return of.activity == Activity::loader; })) {
    // A server's engine waits for the process that takes the requests.
    found.is_excused |= std::any_of(processes_.begin(), processes_.end(),
                                    [&](const auto& of) { return has_server(of, lately); });
  }
  found.is_excused = found.is_excused || has_other_work(lately);
  for (const PythonProcess& process : processes_) {
    const auto waits_for_it = [&](const StandingRank& of) {
      return of.activity == Activity::loader && of.tape == process.lead->tape &&
             of.stack.process.pid == process.lead->thread.parent_pid;
    };
    const TimedStack* last = last_within(*process.lead, lately);
    if (process.role == Role::worker && last != nullptr && found.has(waits_for_it))
      found.workers.push_back(stack_of(process, profile_, *last));
  }
  return found;
}

}  // namespace gputape::analysis

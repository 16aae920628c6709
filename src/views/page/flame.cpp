#include "views/page/flame.hpp"

#include <cmath>
#include <numeric>

#include "analysis/stacks/host_time.hpp"
#include "analysis/stacks/sites.hpp"
#include "analysis/stacks/thinning.hpp"
#include "analysis/summarize.hpp"
#include "base/text.hpp"
#include "views/page/table_json.hpp"

namespace gputape::views {
namespace {

constexpr size_t kMostFlameSamples = 6000;  // of each view
constexpr size_t kMostFlameNodes = 4000;
constexpr size_t kLongestFlameText = 160;

struct FlameSample {
  Millis time_ms = 0;
  double weight_s = 0;
  std::optional<StackId> stack;  // nothing if the host waited for the GPU
};

struct FlameView {
  std::string_view id;
  std::vector<FlameSample> samples = {};
};

std::vector<FlameView> flame_views(const analysis::HostTime& time, TimeRange range) {
  FlameView idle{"idle"};
  FlameView host{"host"};
  FlameView workers{"workers"};
  for (const analysis::HostSample& of : time.samples) {
    if (!range.holds(of.time_ms)) continue;
    const auto stack = of.is_gpu_wait ? std::nullopt : std::optional(of.stack);
    if (of.idle_gpu_s > 0 && stack) idle.samples.push_back({of.time_ms, of.idle_gpu_s, stack});
    if (of.is_in_work) host.samples.push_back({of.time_ms, of.host_s, stack});
  }
  for (const analysis::HostSample& of : time.worker_samples) {
    if (range.holds(of.time_ms)) workers.samples.push_back({of.time_ms, of.host_s, of.stack});
  }
  std::vector<FlameView> views{std::move(idle), std::move(host), std::move(workers)};
  for (FlameView& view : views) {
    const size_t group = (view.samples.size() + kMostFlameSamples - 1) / kMostFlameSamples;
    view.samples = analysis::thinned(view.samples, group, &FlameSample::weight_s);
  }
  return views;
}

// Whether wholly idle stretches hold most of the time that the GPUs lost.
bool is_mostly_idle(const analysis::Verdict& verdict) {
  double idle_s = 0;
  for (const analysis::HostSample& of : verdict.host_time->samples) idle_s += of.idle_gpu_s;
  const auto wasted_s = verdict.breakdown ? verdict.breakdown->time_s.wasted() : std::nullopt;
  return idle_s > 0 && idle_s >= wasted_s.value_or(0) / 2;
}

// The stacks as the page shows them: without the import system's own frames, with a call that has
// no frame as if it had one, and with no more nodes than it can hold.
class FlameTree {
 public:
  FlameTree(const StackTable& table, const std::vector<FlameView>& views) : source_(table) {
    for (const FlameView& view : views) {
      for (const FlameSample& sample : view.samples) {
        if (sample.stack) count(shown(*sample.stack));
      }
    }
    number_nodes();
  }

  // A stack that was cut short has the number of what is left of it.
  size_t number_of(StackId stack) const { return numbers_[shown_.at(stack)]; }

  void describe(OrderedJson& json) const {
    std::map<TextId, size_t> files;
    std::map<TextId, size_t> functions;
    json["files"] = json["functions"] = json["nodes"] = OrderedJson::array();
    for (StackId id = 1; id < tree_.size(); ++id) {
      const StackNode& node = tree_.node(id);
      if (numbers_[id] == numbers_[node.caller]) continue;
      const auto [file, is_new_file] = files.try_emplace(node.file, files.size());
      if (is_new_file) json["files"].push_back(file_json(tree_.text(node.file)));
      const auto [function, is_new] = functions.try_emplace(node.function, functions.size());
      if (is_new) json["functions"].push_back(bounded(tree_.text(node.function)));
      json["nodes"].push_back({numbers_[node.caller], function->second, file->second, node.line});
    }
  }

 private:
  static std::string bounded(std::string_view text) {
    return fit_width(printable(text), kLongestFlameText);
  }

  static bool is_own(const std::string& file) {
    return !file.empty() && analysis::is_users_file(file);
  }

  static OrderedJson file_json(const std::string& file) {
    const std::string name = bounded(analysis::short_path(file));
    return {{"name", name}, {"path", is_own(file) ? bounded(file) : name}, {"own", is_own(file)}};
  }

  StackId shown(StackId stack) {
    std::vector<StackId> unknown;
    for (; !shown_.contains(stack); stack = source_.caller(stack)) unknown.push_back(stack);
    StackId id = shown_.at(stack);
    for (auto next = unknown.rbegin(); next != unknown.rend(); ++next) {
      const Frame frame = source_.frame(*next);
      // A forked worker has its parent's frames above its own.
      if (frame.function == "_worker_loop") id = kEmptyStack;
      if (!frame.file.starts_with("<frozen importlib")) {
        id = add(id, frame.file, frame.function, frame.line);
        if (!frame.call.empty()) id = add(id, "", frame.call, 0);
      }
      shown_[*next] = id;
    }
    return id;
  }

  StackId add(StackId caller, const std::string& file, const std::string& function, int line) {
    const StackId id =
        tree_.add(StackNode{caller, tree_.add_text(file), tree_.add_text(function), line, 0});
    if (id == nodes_.size()) nodes_.push_back({is_own(file)});
    return id;
  }

  // The way to a line of the user's, and the call that it makes, are worth more than the depths of
  // a library. No node is worth more than its caller.
  void count(StackId id) {
    constexpr size_t kOwnWorth = 3 * kMostFlameSamples;
    for (bool leads_to_own = false; id != kEmptyStack; id = tree_.caller(id)) {
      leads_to_own |= nodes_[id].is_own || nodes_[tree_.caller(id)].is_own;
      nodes_[id].worth += leads_to_own ? kOwnWorth : 1;
    }
  }

  void number_nodes() {
    std::vector<StackId> order(tree_.size() - 1);
    std::iota(order.begin(), order.end(), 1);
    std::stable_sort(order.begin(), order.end(),
                     [&](StackId a, StackId b) { return nodes_[a].worth > nodes_[b].worth; });
    order.resize(std::min(order.size(), kMostFlameNodes));
    numbers_.assign(tree_.size(), 0);
    for (const StackId id : order) numbers_[id] = 1;
    size_t count = 0;
    for (StackId id = 1; id < tree_.size(); ++id)
      numbers_[id] = numbers_[id] != 0 ? ++count : numbers_[tree_.caller(id)];
  }

  struct Node {
    bool is_own = false;
    size_t worth = 0;
  };

  const StackTable& source_;
  StackTable tree_;
  std::unordered_map<StackId, StackId> shown_{{kEmptyStack, kEmptyStack}};
  std::vector<Node> nodes_{1};
  std::vector<size_t> numbers_;
};

OrderedJson flame_view_json(const FlameView& view, const FlameTree& tree, Millis origin_ms) {
  std::vector<Millis> gaps_ms;
  std::vector<Millis> weights_ms;
  std::vector<std::int64_t> nodes;
  Millis last_ms = -origin_ms;
  for (const FlameSample& sample : view.samples) {
    gaps_ms.push_back(sample.time_ms - std::exchange(last_ms, sample.time_ms));
    weights_ms.push_back(std::max<Millis>(1, std::llround(sample.weight_s * 1000)));
    nodes.push_back(sample.stack ? static_cast<std::int64_t>(tree.number_of(*sample.stack)) : -1);
  }
  return {{"gaps_ms", gaps_ms}, {"weights_ms", weights_ms}, {"nodes", nodes}};
}

std::string flame_within(const analysis::Summary& summary, TimeRange range) {
  const auto& time = summary.verdict.host_time;
  if (!time || (time->samples.empty() && time->worker_samples.empty())) return "null";
  const std::vector<FlameView> views = flame_views(*time, range);
  const FlameTree tree(time->profile->table, views);
  OrderedJson json{{"first", is_mostly_idle(summary.verdict) ? "idle" : "host"}};
  tree.describe(json);
  for (const FlameView& view : views)
    json["views"][std::string(view.id)] = flame_view_json(view, tree, summary.started_unix_ms);
  return compact_json(json);
}

}  // namespace

std::string flame_json(const analysis::Summary& summary) {
  return flame_within(summary, summary.range);
}

std::string flame_json(analysis::TapeSet* tapes, TimeRange range) {
  bool has_stacks = false;
  for (size_t tape = 0; tapes != nullptr && tape < tapes->size(); ++tape)
    has_stacks |= analysis::has_stacks(tapes->facts(tape));
  if (!has_stacks) return "null";
  // By itself, a range that begins in a pause would pass for a start-up.
  constexpr Millis kMarginMs = 300'000;
  const TimeRange own = range.shifted(-tapes->started_unix_ms());
  return flame_within(analysis::summarize(*tapes, {own.from_ms - kMarginMs, own.to_ms + kMarginMs}),
                      own);
}

}  // namespace gputape::views

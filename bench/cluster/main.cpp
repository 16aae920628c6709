// Writes the tapes that srun would leave on many nodes, from the readings on one node's tape.

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/files/output_file.hpp"
#include "tape/reader.hpp"
#include "tape/writer.hpp"

namespace gputape::bench {
namespace {

// What bench/cluster.py expects the report to find.
constexpr int kMissingNode = 5;
constexpr int kCutOffNode = 9;
constexpr int kSkewedNode = 12;
constexpr Millis kSkewMs = 90'000;
constexpr int kSlowNode = 17;
constexpr SourceId kSlowGpu = 4;
constexpr int kHotNode = 23;

constexpr std::int64_t kCycleUs = 1'000'000;

std::string node_name(int node) { return fmt::format("gpu{:03}", node); }

Job job_on(int node, int nodes, Job job) {
  job.rank = node;
  job.environment = {{"SLURM_JOB_ID", "4711"},
                     {"SLURM_STEP_ID", "0"},
                     {"SLURM_PROCID", std::to_string(node)},
                     {"SLURM_STEP_NUM_TASKS", std::to_string(nodes)},
                     {"SLURM_STEP_NUM_NODES", std::to_string(nodes)},
                     {"SLURM_STEP_NODELIST", fmt::format("gpu[000-{:03}]", nodes - 1)},
                     {"SLURMD_NODENAME", node_name(node)}};
  if (node == kCutOffNode) job.exit_code.reset();
  return job;
}

// Nodes differ a little, and one is held back by heat.
Stored value_on(int node, SeriesKey key, Stored value) {
  if (key.metric == Metric::utilization_pct) return value * (100 - node * 7 % 5) / 100;
  if (key.metric == Metric::sm_active_pct) return value * (100 - node * 11 % 7) / 100;
  if (key.metric == Metric::memory_used_mib) return value + Stored{node} * 13 % 97 * 20;
  if (node == kHotNode && key.metric == Metric::thermal_throttled_pct) return 100;
  return node == kHotNode && key.metric == Metric::sm_clock_mhz ? value * 7 / 10 : value;
}

// Copies readings, and has a rank on each GPU make a step in every second in which that works.
class NodeCopy : public tape::TapeVisitor {
 public:
  NodeCopy(tape::TapeWriter& tape, int node, size_t gpus) : tape_(tape), node_(node), gpus_(gpus) {}

  void take_column(const Column& column) override {
    for (size_t i = 0; i < column.size(); ++i) {
      Sample sample = column[i];
      sample.value = value_on(node_, column.key, sample.value);
      tape_.add(column.key, sample);
    }
    if (column.key.metric != Metric::utilization_pct || column.values.back() == 0) return;
    const SourceId gpu = column.key.source;
    const std::int64_t end_us = column.times_ms.back() * 1000;
    if (end_us < kCycleUs) return;
    const std::int64_t wait_us = node_ == kSlowNode && gpu == kSlowGpu ? 150'000 : 2'000 + node_;
    const std::int64_t begin_us = end_us - kCycleUs + 5'000;
    const int rank = node_ * static_cast<int>(gpus_) + static_cast<int>(gpu) - 1;
    tape_.write(MarkBatch{1000 + gpu,
                          rank,
                          0,
                          {{begin_us, client::MarkKind::wait_begin, 1, ""},
                           {begin_us + wait_us, client::MarkKind::step_begin, 1, ""},
                           {end_us, client::MarkKind::step_end, 1, ""}}});
  }

  void end_block() override { tape_.flush(); }

 private:
  tape::TapeWriter& tape_;
  int node_;
  size_t gpus_;
};

void write_node(tape::TapeReader& model, int node, int nodes, const std::string& folder) {
  const tape::TapeFacts& facts = model.facts();
  os::OutputFile out(fmt::format("{}/train.rank{}.tape", folder, node));
  const Millis start_ms =
      facts.header.started_unix_ms + node * 37 % 400 + (node == kSkewedNode ? kSkewMs : 0);
  tape::TapeWriter tape(
      [&](std::string_view bytes, tape::RecordType) {
        out.write(bytes);
        return true;
      },
      tape::new_header("nvml", node_name(node), start_ms));
  tape.write(Driver{"", "make-cluster", true});
  tape.write(job_on(node, nodes, facts.job.value_or(Job())));
  for (auto [source, device] : facts.devices) {
    device.uuid = fmt::format("GPU-{:06}{:02}", node, source);
    tape.write(device);
  }
  NodeCopy copy(tape, node, facts.devices.size());
  model.visit(copy);
  if (node != kCutOffNode) tape.finish({facts.length_ms});
  out.commit();
}

}  // namespace
}  // namespace gputape::bench

int main(int count, char** words) {
  using namespace gputape;
  const int nodes = count == 4 ? parse_number<int>(words[2]).value_or(0) : 0;
  try {
    if (nodes < 1) throw Error("usage: make-cluster MODEL.tape NODES FOLDER");
    tape::TapeReader model(words[1]);
    for (int node = 0; node < nodes; ++node) {
      if (node != bench::kMissingNode) bench::write_node(model, node, nodes, words[3]);
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "make-cluster: %s\n", error.what());
    return 1;
  }
  return 0;
}

// Changes a tape record by record, with right checksums: plain changes would all end at those. A
// finding is so a real tape, which `gputape report` can be run on.

#include <algorithm>
#include <random>

#include "base/error.hpp"
#include "model/launch/placement.hpp"
#include "os/process/subprocess.hpp"
#include "tape/reader.hpp"

extern "C" size_t LLVMFuzzerMutate(std::uint8_t* data, size_t size, size_t most);

namespace gputape::fuzz {
namespace {

class TapeMutator {
 public:
  explicit TapeMutator(unsigned seed) : random_(seed) {}

  std::string changed(const std::string& tape) {
    tape::RecordFile file(os::memory_file(tape), "");
    std::vector<tape::Offset> begins;
    for (tape::Offset from = 0; const auto record = file.next_record(from, tape.size());) {
      begins.push_back(record->begin);
      from = record->end;
    }
    const size_t way = below(16);
    if (begins.empty() || way == 0) return with_bytes_changed(tape);
    if (way == 1) return tape + tape::frame_record(tape::RecordType::job, tape::encode(made_job()));
    if (way <= 3) return tape + made_stretch(length_ms(tape));

    const tape::Record record = *file.record_at(begins[below(begins.size())]);
    const std::string before = tape.substr(0, record.begin);
    const std::string after = tape.substr(record.end);
    if (way == 4) return before + after;
    if (way == 5) return tape + tape::frame_record(record.type, record.payload);
    std::string payload(record.payload);
    if (way <= 10) {
      payload = with_bytes_changed(payload);
    } else if (tape::is_fact(record.type)) {
      put_json_extreme(payload);
    } else {
      put_varint_extreme(payload);
    }
    // Rollups are void once they move. Readers skip this padding, and a last record moves nothing.
    if (payload.size() < record.payload.size()) payload.resize(record.payload.size(), ' ');
    const bool is_last =
        record.type == tape::RecordType::rollup && payload.size() > record.payload.size();
    return before + tape::frame_record(record.type, payload) + (is_last ? "" : after);
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }

  template <class Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[below(values.size())];
  }

  static std::string with_bytes_changed(std::string bytes) {
    const size_t size = bytes.size();
    bytes.resize(size + 32);
    bytes.resize(
        LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), size, bytes.size()));
    return bytes;
  }

  void put_json_extreme(std::string& json) {
    const size_t colon = json.find(':', below(json.size() + 1));
    if (colon == std::string::npos) return;
    json.replace(colon + 1, json.find_first_of(",}", colon) - colon - 1,
                 one_of({"0", "-1", "0.5", "2147483647", "-2147483648", "70368744177664",
                         "9223372036854775807", "-9223372036854775808", "1e308", "-1e308", "1e-320",
                         "null", "true", "\"\"", R"("\u001b[2J\u009b")"}));
  }

  void put_varint_extreme(std::string& payload) {
    const size_t begin = below(payload.size() + 1);
    size_t end = begin;
    while (end < payload.size() && (payload[end] & 0x80) != 0) ++end;
    tape::ByteWriter out;
    out.varint(
        one_of<std::uint64_t>({0, 1, 4096, 1U << 31, tape::kLongestTime, tape::kLongestTime * 2000,
                               std::uint64_t{1} << 63, UINT64_MAX}) -
        below(2));
    payload.replace(begin, end + 1 - begin, out.bytes);
  }

  static Millis length_ms(const std::string& tape) {
    try {
      return tape::TapeReader(os::memory_file(tape), "").facts().length_ms;
    } catch (const Error&) {
      return 0;
    }
  }

  // One that a launcher started, and that may have failed.
  Job made_job() {
    Job job;
    job.command = {"torchrun", "--nnodes=2", "train.py"};
    for (const char* name : placement_variables()) {
      if (below(2) == 0) job.environment[name] = one_of({"0", "1", "2", "8", "n[1-2]", "\x1B[2J"});
    }
    (below(2) == 0 ? job.exit_code : job.signal) = one_of({0, 1, 6, 9, 11, 15, 137});
    job.cpus = 1;
    job.memory_limit_mib = 700;
    job.oom_kills = one_of({0, 0, 1});
    return job;
  }

  // The verdict's rules need minutes of likely readings and steps, which chance would never spell.
  std::string made_stretch(Millis from_ms) {
    const auto interval_ms = one_of<Millis>({1, 100, 100, 1000, 1000, 60'000, Millis{1} << 36});
    std::vector<Millis> times_ms(one_of<size_t>({1, 2, 12, 40, 120}));
    for (Millis& time_ms : times_ms) time_ms = from_ms += interval_ms;
    if (below(3) == 0)
      return tape::frame_record(tape::RecordType::marks, tape::encode(made_marks(times_ms)));

    std::vector<std::vector<Stored>> values;
    std::vector<Column> columns;
    for (SourceId source = 0, last = one_of<SourceId>({1, 2, 4}); source <= last; ++source) {
      for (const Metric metric : kAllMetrics) {
        if ((info(metric).role == MetricRole::host) != (source == kHost) || below(4) == 0) continue;
        values.push_back(made_values(metric, times_ms.size()));
        columns.push_back({{source, metric}, interval_ms, times_ms, values.back()});
      }
    }
    return tape::frame_record(tape::RecordType::samples, tape::encode_samples(columns));
  }

  std::vector<Stored> made_values(Metric metric, size_t count) {
    const auto likely = [&] {
      const double value = one_of({0.0, 0.0, 4.0, 60.0, 100.0, 700.0, 80'000.0, 1e12});
      return *to_stored(metric, std::clamp(value, info(metric).lowest, info(metric).highest));
    };
    const Stored first = below(64) == 0 ? one_of<Stored>({INT64_MIN, -1, INT64_MAX}) : likely();
    std::vector<Stored> values(count, first);
    const size_t shape = below(metric == Metric::utilization_pct ? 3 : 12);
    const Stored other = likely();
    const size_t period = 2 + below(20);
    for (size_t i = 0; i < count; ++i) {
      if (shape == 0 && i % period < period / 2) values[i] = other;
      if (shape == 1) values[i] = other / 120 * static_cast<Stored>(i);
    }
    return values;
  }

  MarkBatch made_marks(const std::vector<Millis>& times_ms) {
    const auto rank = static_cast<int>(below(4));
    MarkBatch batch{static_cast<std::uint32_t>(100 + rank), rank, 0, {}};
    const size_t kinds = one_of<size_t>({3, 3, 5});
    for (const Millis time_ms : times_ms) {
      const auto kind = static_cast<client::MarkKind>(1 + batch.marks.size() % kinds);
      const Millis late_ms = below(30) == 0 ? 5000 : 0;
      batch.marks.push_back({std::min(time_ms + late_ms, tape::kLongestTime) * 1000, kind, 1,
                             kind == client::MarkKind::span_begin ? "epoch" : ""});
    }
    return batch;
  }

  std::minstd_rand random_;
};

}  // namespace
}  // namespace gputape::fuzz

extern "C" size_t LLVMFuzzerCustomMutator(std::uint8_t* data, size_t size, size_t most,
                                          unsigned seed) {
  const std::string tape = gputape::fuzz::TapeMutator(seed).changed({data, data + size});
  const size_t kept = std::min(tape.size(), most);
  std::copy_n(tape.begin(), kept, data);
  return kept;
}

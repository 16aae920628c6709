#pragma once

// The binary payloads of samples, process lists and marks. Decoding throws MalformedRecord.

#include "model/samples.hpp"
#include "tape/bytes.hpp"
#include "tape/facts_codec.hpp"

namespace gputape::tape {

inline constexpr size_t kLongestColumn = 65536;

// Neighbouring columns that were read at the same times share one copy of those times.
std::string encode_samples(std::span<const Column> columns);

class SampleDecoder {
 public:
  // Calls `take` with each column whose key `wants` accepts, and whose metric is in `numbers`.
  // Returns the time of the last group's last readings.
  template <class Wants, class Take>
  Millis decode(std::string_view payload, const MetricNumbers& numbers, Wants wants, Take take) {
    ByteReader in(payload);
    std::span<const Millis> times_ms;
    for (size_t groups = in.item_count(); groups > 0; --groups) {
      const auto source = static_cast<SourceId>(in.varint(kLastSource));
      const Millis interval_ms = in.time();
      times_ms = read_times(in);
      const std::span<Stored> values(values_.data(), times_ms.size());
      for (size_t columns = in.item_count(); columns > 0; --columns) {
        const std::optional<Metric> metric = numbers.find(in.varint());
        if (metric && wants(SeriesKey{source, *metric})) {
          in.packed(values);
          if (!are_readings(values)) throw MalformedRecord();
          take(Column{{source, *metric}, interval_ms, times_ms, values});
        } else {
          in.skip_packed(values.size());
        }
      }
    }
    return times_ms.empty() ? 0 : times_ms.back();
  }

 private:
  std::span<const Millis> read_times(ByteReader& in);

  std::vector<Millis> times_ms_;
  std::vector<Stored> values_;
};

std::string encode(const ProcessList& list);
ProcessList decode_processes(std::string_view payload);

std::string encode(const MarkBatch& batch);
MarkBatch decode_marks(std::string_view payload);
}  // namespace gputape::tape

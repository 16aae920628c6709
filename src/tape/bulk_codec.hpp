#pragma once

// The binary payloads of samples, process lists and marks. Decoding throws MalformedRecord.

#include <functional>

#include "model/samples.hpp"
#include "tape/facts_codec.hpp"

namespace gputape {

inline constexpr size_t kLongestColumn = 65536;

// Neighbouring columns that were read at the same times share one copy of those times.
std::string encode_samples(std::span<const Column> columns);

class SampleDecoder {
 public:
  // Columns of metrics that are not in `numbers` are skipped.
  void decode(std::string_view payload, const MetricNumbers& numbers,
              const std::function<void(const Column&)>& take);

 private:
  std::vector<Millis> times_ms_;
  std::vector<Stored> values_;
};

std::string encode(const ProcessList& list);
ProcessList decode_processes(std::string_view payload);

std::string encode(const MarkBatch& batch);
MarkBatch decode_marks(std::string_view payload);

}  // namespace gputape

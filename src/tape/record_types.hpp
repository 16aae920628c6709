#pragma once

#include <tuple>

#include "tape/bulk_codec.hpp"
#include "tape/facts_codec.hpp"
#include "tape/record.hpp"
#include "tape/stack_codec.hpp"
#include "tape/usage_codec.hpp"

namespace gputape::tape {

enum class RecordType : std::uint8_t {
  header = 1,
  driver,
  device,
  job,
  event,
  ending,
  process,
  digest,
  samples = 16,
  processes,
  marks,
  rollup,
  stacks,
  usage,
};

template <class Item>
struct Codec {
  RecordType type;
  std::string (*encode)(const Item&);
  Item (*decode)(std::string_view payload);  // throws MalformedRecord
  int copies = 1;
};

// The records that each hold one item. Writer and reader know these only from here; the header,
// samples, rollups and the digest are their own affair.
inline constexpr std::tuple kCodecs{
    // With a spare, so that one damaged byte cannot make simulated readings pass for real ones.
    Codec<Driver>{RecordType::driver, encode, decode_driver, 2},
    Codec<DeviceInfo>{RecordType::device, encode, decode_device},
    Codec<Job>{RecordType::job, encode, decode_job},
    Codec<Event>{RecordType::event, encode, decode_event},
    Codec<Ending>{RecordType::ending, encode, decode_ending},
    Codec<ProcessInfo>{RecordType::process, encode, decode_process},
    Codec<ProcessList>{RecordType::processes, encode, decode_processes},
    Codec<MarkBatch>{RecordType::marks, encode, decode_marks},
    Codec<StackBatch>{RecordType::stacks, encode, decode_stacks},
    Codec<Usage>{RecordType::usage, encode, decode_usage},
};

template <class Item>
inline constexpr Codec<Item> kCodecOf = std::get<Codec<Item>>(kCodecs);

// Calls `take` with the record's item, if its type is in the table.
template <class Take>
void decode_item(const Record& record, Take take) {
  const auto decode_by = [&](const auto& codec) {
    if (codec.type == record.type) take(codec.decode(record.payload));
  };
  std::apply([&](const auto&... codecs) { (decode_by(codecs), ...); }, kCodecs);
}

}  // namespace gputape::tape

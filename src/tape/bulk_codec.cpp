#include "tape/bulk_codec.hpp"

#include <limits>
#include <utility>

#include "base/text.hpp"
#include "tape/bytes.hpp"

namespace gputape::tape {
namespace {

constexpr std::int64_t kLatestUs = kLongestTime * 1000;

bool share_times(const Column& a, const Column& b) {
  return a.key.source == b.key.source && a.interval_ms == b.interval_ms &&
         std::equal(a.times_ms.begin(), a.times_ms.end(), b.times_ms.begin(), b.times_ms.end());
}

// Zero stands for unknown, which is also what a launcher means by a negative rank.
template <class Number>
std::uint64_t plus_one(std::optional<Number> value) {
  return value && *value >= 0 ? static_cast<std::uint64_t>(*value) + 1 : 0;
}

template <class Number>
std::optional<Number> minus_one(ByteReader& in) {
  const std::uint64_t coded = in.varint(std::uint64_t{std::numeric_limits<Number>::max()} + 1);
  if (coded == 0) return std::nullopt;
  return static_cast<Number>(coded - 1);
}

}  // namespace

std::string encode_samples(std::span<const Column> columns) {
  std::vector<std::vector<const Column*>> groups;
  size_t first_of_source = 0;
  for (const Column& column : columns) {
    if (!groups.empty() && groups.back()[0]->key.source != column.key.source) {
      first_of_source = groups.size();
    }
    size_t group = first_of_source;
    while (group < groups.size() && !share_times(*groups[group][0], column)) ++group;
    if (group == groups.size()) groups.emplace_back();
    groups[group].push_back(&column);
  }

  ByteWriter out;
  out.varint(groups.size());
  for (const auto& group : groups) {
    const Column& lead = *group[0];
    out.varint(lead.key.source);
    out.varint(static_cast<std::uint64_t>(lead.interval_ms));
    out.varint(lead.size());
    out.packed(lead.times_ms);
    out.varint(group.size());
    for (const Column* column : group) {
      out.varint(static_cast<std::uint64_t>(column->key.metric));
      out.packed(column->values);
    }
  }
  return std::move(out.bytes);
}

std::span<const Millis> SampleDecoder::read_times(ByteReader& in) {
  const size_t count = in.varint(kLongestColumn);
  if (count == 0) throw MalformedRecord();
  if (count > times_ms_.size()) {
    times_ms_.resize(count);
    values_.resize(count);
  }
  const std::span<Millis> times_ms(times_ms_.data(), count);
  in.packed(times_ms);
  if (times_ms.front() < 0 || times_ms.back() > kLongestTime ||
      !std::is_sorted(times_ms.begin(), times_ms.end())) {
    throw MalformedRecord();
  }
  return times_ms;
}

std::string encode(const ProcessList& list) {
  ByteWriter out;
  out.varint(static_cast<std::uint64_t>(std::clamp<Millis>(list.time_ms, 0, kLongestTime)));
  out.varint(list.source);
  out.varint(list.processes.size());
  for (const GpuProcess& process : list.processes) {
    out.varint(process.pid);
    out.varint(plus_one(process.memory_mib));
    out.varint((process.in_job ? 1 : 0) | (process.computes ? 0 : 8));
    out.text(valid_utf8(process.name));
  }
  return std::move(out.bytes);
}

ProcessList decode_processes(std::string_view payload) {
  ByteReader in(payload);
  ProcessList list;
  list.time_ms = in.time();
  list.source = static_cast<SourceId>(in.varint(kLastSource));
  for (size_t count = in.item_count(); count > 0; --count) {
    GpuProcess& process = list.processes.emplace_back();
    process.pid = static_cast<std::uint32_t>(in.varint(UINT32_MAX));
    process.memory_mib = minus_one<std::int64_t>(in);
    const std::uint64_t flags = in.varint();
    process.in_job = (flags & 1) != 0;
    process.computes = (flags & 8) == 0;
    process.name = in.text();
  }
  return list;
}

std::string encode(const MarkBatch& batch) {
  std::map<std::string_view, size_t> name_numbers;
  ByteWriter names;
  ByteWriter marks;
  std::int64_t previous_us = 0;
  for (const Mark& mark : batch.marks) {
    // One mark from before the tape's start must not make its whole batch unreadable.
    const auto time_us = std::clamp<std::int64_t>(mark.time_us, 0, kLatestUs);
    marks.signed_varint(time_us - std::exchange(previous_us, time_us));
    marks.varint(static_cast<std::uint64_t>(mark.kind));
    marks.varint(mark.id);
    if (mark.name.empty()) {
      marks.varint(0);
      continue;
    }
    const auto [entry, is_new] = name_numbers.try_emplace(mark.name, name_numbers.size() + 1);
    if (is_new) names.text(valid_utf8(mark.name));
    marks.varint(entry->second);
  }

  ByteWriter out;
  out.varint(batch.pid);
  out.varint(plus_one(batch.rank));
  out.varint(batch.dropped);
  out.varint(name_numbers.size());
  out.bytes += names.bytes;
  out.varint(batch.marks.size());
  return out.bytes + marks.bytes;
}

MarkBatch decode_marks(std::string_view payload) {
  ByteReader in(payload);
  MarkBatch batch;
  batch.pid = static_cast<std::uint32_t>(in.varint(UINT32_MAX));
  batch.rank = minus_one<int>(in);
  batch.dropped = in.varint();
  std::vector<std::string_view> names;
  for (size_t count = in.item_count(); count > 0; --count) names.push_back(in.text());

  std::int64_t time_us = 0;
  size_t count = in.item_count();
  constexpr size_t kLeastMarkBytes = 4;
  batch.marks.reserve(std::min(count, payload.size() / kLeastMarkBytes));
  for (; count > 0; --count) {
    const std::int64_t step_us = in.signed_varint();
    if (step_us < -time_us || step_us > kLatestUs - time_us) throw MalformedRecord();
    time_us += step_us;
    const std::uint64_t kind = in.varint();
    const std::uint64_t id = in.varint();
    const size_t name = in.varint(names.size());
    if ((kind == 0 || kind > static_cast<std::uint64_t>(client::MarkKind::span_end)) &&
        kind != static_cast<std::uint64_t>(client::MarkKind::step_off))
      continue;
    Mark& mark = batch.marks.emplace_back();
    mark.time_us = time_us;
    mark.kind = static_cast<client::MarkKind>(kind);
    mark.id = id;
    if (name > 0) mark.name = names[name - 1];
  }
  return batch;
}

}  // namespace gputape::tape

#include "tape/rollup.hpp"

#include <cmath>
#include <utility>

#include "tape/bytes.hpp"

namespace gputape::tape {
namespace {

// Tell these parts from whatever else may be added to the end of a rollup.
constexpr std::string_view kMarksFollow = "MRK1";
constexpr std::string_view kStacksFollow = "STK1";
constexpr std::string_view kUsageFollows = "USE1";

void write_sample(ByteWriter& out, const Sample& sample) {
  out.varint(static_cast<std::uint64_t>(sample.time_ms));
  out.signed_varint(sample.value);
  out.varint(static_cast<std::uint64_t>(sample.interval_ms));
}

Stored read_value(ByteReader& in) {
  const Stored value = in.signed_varint();
  if (!are_readings({&value, 1})) throw MalformedRecord();
  return value;
}

Sample read_sample(ByteReader& in) { return {in.time(), read_value(in), in.time()}; }

// Whether some readings could have these sums. A mean made from them is then in bounds too.
bool has_possible_sums(const Tally& tally, MetricKind kind) {
  constexpr double kWidest = 2.0 * kReadingLimit;
  const auto count = static_cast<double>(tally.count);
  const double weight = kind == MetricKind::counter ? count : static_cast<double>(tally.covered_ms);
  return std::abs(tally.plain_sum) <= kWidest * count &&
         std::abs(tally.weighted_sum) <= kWidest * weight && tally.weighted_squares >= 0 &&
         tally.weighted_squares <= kWidest * kWidest * weight;
}

void write_tally(ByteWriter& out, const Tally& tally) {
  out.varint(static_cast<std::uint64_t>(tally.count));
  write_sample(out, *tally.first);
  write_sample(out, *tally.last);
  out.signed_varint(tally.lowest);
  out.signed_varint(tally.highest);
  out.varint(static_cast<std::uint64_t>(tally.covered_ms));
  out.f64(tally.plain_sum);
  out.f64(tally.weighted_sum);
  out.f64(tally.weighted_squares);
  out.varint(tally.histogram.bins().size());
  auto below = static_cast<std::uint64_t>(tally.lowest);
  for (const Histogram::Bin& bin : tally.histogram.bins()) {
    const auto top = static_cast<std::uint64_t>(bin.top);
    out.varint(top - std::exchange(below, top));
    out.varint(static_cast<std::uint64_t>(bin.weight_ms));
  }
}

// A later release's metric need not keep to the bounds of ours.
void skip_tally(ByteReader& in) {
  constexpr size_t kVarintsBeforeSums = 10;
  in.skip_varints(kVarintsBeforeSums);
  for (int sum = 0; sum < 3; ++sum) in.f64();
  in.skip_varints(2 * in.item_count());
}

void read_tally(ByteReader& in, bool with_histogram, Tally& tally) {
  tally.count = in.time();
  tally.first = read_sample(in);
  tally.last = read_sample(in);
  if (tally.last->time_ms < tally.first->time_ms) throw MalformedRecord();
  tally.lowest = read_value(in);
  tally.highest = read_value(in);
  tally.covered_ms = in.time();
  if (tally.count == 0 || tally.highest < tally.lowest ||
      tally.covered_ms > tally.last->time_ms - tally.first->time_ms) {
    throw MalformedRecord();
  }
  for (double* sum : {&tally.plain_sum, &tally.weighted_sum, &tally.weighted_squares}) {
    *sum = in.f64();
  }
  Stored top = tally.lowest;
  auto unspent_ms = static_cast<std::uint64_t>(tally.covered_ms);
  size_t bins = in.item_count();
  if (!with_histogram) {
    in.skip_varints(2 * bins);
    return;
  }
  tally.histogram.reserve(bins);
  for (; bins > 0; --bins) {
    top += static_cast<Stored>(in.varint(static_cast<std::uint64_t>(tally.highest - top)));
    const std::uint64_t weight_ms = in.varint(unspent_ms);
    unspent_ms -= weight_ms;
    tally.histogram.add(top, static_cast<Millis>(weight_ms));
  }
}

}  // namespace

TimeRange Rollup::time_range() const {
  TimeRange range = marked;
  for (const auto& [key, tally] : series) range.extend({tally.first->time_ms, tally.last->time_ms});
  return range;
}

std::string encode(const Rollup& rollup) {
  ByteWriter out;
  for (const auto field :
       {rollup.level, rollup.end, rollup.begin, rollup.previous, rollup.last_child}) {
    out.varint(field);
  }
  out.varint(rollup.facts.size());
  for (const Offset fact : rollup.facts) out.varint(fact);
  out.varint(rollup.bulk_counts.size());
  for (const auto& [type, count] : rollup.bulk_counts) {
    out.varint(static_cast<std::uint64_t>(type));
    out.varint(count);
  }
  out.varint(rollup.series.size());
  for (const auto& [key, tally] : rollup.series) {
    out.varint(key.source);
    out.varint(static_cast<std::uint64_t>(key.metric));
    write_tally(out, tally);
  }
  if (!rollup.marked.empty()) {
    out.bytes += kMarksFollow;
    out.varint(static_cast<std::uint64_t>(rollup.marked.from_ms));
    out.varint(static_cast<std::uint64_t>(rollup.marked.to_ms));
    out.text(rollup.process_tallies);
  }
  if (!rollup.stacks.empty()) {
    out.bytes += kStacksFollow;
    out.text(rollup.stacks);
  }
  if (rollup.usage) {
    out.bytes += kUsageFollows;
    out.text(encode(*rollup.usage));
  }
  return std::move(out.bytes);
}

Rollup decode_rollup(const Record& record, const MetricNumbers& numbers,
                     const SeriesFilter& wants_histogram) {
  constexpr std::uint64_t kHighestLevel = 32;
  ByteReader in(record.payload);
  Rollup rollup;
  rollup.level = in.varint(kHighestLevel);
  rollup.end = in.varint();
  if (record.type != RecordType::rollup || rollup.end != record.begin) throw MalformedRecord();
  // Links only ever lead backwards, so following them ends.
  rollup.begin = in.varint(rollup.end);
  if (rollup.begin < kPreambleBytes) throw MalformedRecord();
  rollup.previous = in.varint(rollup.begin - 1);
  rollup.last_child = in.varint(rollup.end - 1);
  for (size_t count = in.item_count(); count > 0; --count) {
    rollup.facts.push_back(in.varint(rollup.end));
  }
  for (size_t count = in.item_count(); count > 0; --count) {
    const auto type = static_cast<RecordType>(in.varint(UINT8_MAX));
    rollup.bulk_counts[type] = in.varint();
  }
  for (size_t count = in.item_count(); count > 0; --count) {
    const auto source = static_cast<SourceId>(in.varint(kLastSource));
    const auto metric = numbers.find(in.varint());
    if (!metric) {
      skip_tally(in);
      continue;
    }
    const SeriesKey key{source, *metric};
    Tally& tally = rollup.series.try_emplace(rollup.series.end(), key)->second;
    tally.histogram = {};
    read_tally(in, !wants_histogram || wants_histogram(key), tally);
    if (!has_possible_sums(tally, info(*metric).kind)) throw MalformedRecord();
  }
  if (in.skip_if_next(kMarksFollow)) {
    rollup.marked = {in.time(), in.time()};
    rollup.process_tallies = in.text();
  }
  if (in.skip_if_next(kStacksFollow)) rollup.stacks = in.text();
  if (in.skip_if_next(kUsageFollows)) rollup.usage = decode_usage(in.text());
  return rollup;
}

}  // namespace gputape::tape

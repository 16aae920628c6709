// Each layout is written down once, as a function that both encoding and decoding go through.

#include "tape/process_tally.hpp"

#include <cmath>
#include <utility>

#include "base/text.hpp"
#include "tape/bytes.hpp"

namespace gputape::tape {
namespace {

constexpr std::int64_t kLongestUs = kLongestTime * 1000;
constexpr std::int64_t kHighestCount = std::int64_t{1} << 40;

struct TallyWriter {
  static constexpr bool kReads = false;

  template <class Number>
  void number(Number& value, std::uint64_t highest) {
    out.varint(std::min(static_cast<std::uint64_t>(value), highest));
  }
  void size(size_t& count) { out.varint(count); }
  void instant_us(std::int64_t& us) { out.signed_varint(us - std::exchange(previous_us, us)); }
  void text(std::string& value) { out.text(valid_utf8(value)); }
  static void expect(bool /*holds*/) {}

  ByteWriter out;
  std::int64_t previous_us = 0;
};

struct TallyReader {
  static constexpr bool kReads = true;

  template <class Number>
  void number(Number& value, std::uint64_t highest) {
    value = static_cast<Number>(in.varint(highest));
  }
  void size(size_t& count) { count = in.item_count(); }
  void instant_us(std::int64_t& us) {
    const std::int64_t step_us = in.signed_varint();
    expect(step_us >= -previous_us && step_us <= kLongestUs - previous_us);
    previous_us += step_us;
    us = origin_us + previous_us;
  }
  void text(std::string& value) { value = in.text(); }
  static void expect(bool holds) {
    if (!holds) throw MalformedRecord();
  }

  ByteReader in;
  std::int64_t origin_us = 0;
  std::int64_t previous_us = 0;
};

template <class Io>
class Layout : public Io {
 public:
  using Io::expect;
  using Io::instant_us;
  using Io::number;

  void all(ProcessTallies& tallies) {
    entries(
        tallies, [&](std::uint32_t& pid) { number(pid, UINT32_MAX); },
        [&](ProcessTally& process) {
          maybe(process.rank, [&](int& rank) { number(rank, INT32_MAX); });
          marks(process.marks);
          position(process.end);
        });
  }

 private:
  template <class Value, class Each>
  void maybe(std::optional<Value>& value, Each each) {
    bool is_there = value.has_value();
    number(is_there, 1);
    if (is_there) each(value ? *value : value.emplace());
  }

  template <class Item, class Each>
  void list(std::vector<Item>& items, Each each, size_t most = SIZE_MAX) {
    size_t length = items.size();
    Io::size(length);
    expect(length <= most);
    for (size_t i = 0; i < length; ++i) each(Io::kReads ? items.emplace_back() : items[i]);
  }

  template <class Key, class Value, class EachKey, class EachValue>
  void entries(std::map<Key, Value>& items, EachKey each_key, EachValue each_value) {
    size_t length = items.size();
    Io::size(length);
    for (auto next = items.begin(); length > 0; --length) {
      Key key = Io::kReads ? Key{} : next++->first;
      each_key(key);
      expect(!items.contains(key));
      each_value(items[key]);
    }
  }

  void count(std::int64_t& value) { number(value, kHighestCount); }
  void length_us(std::int64_t& us) { number(us, kLongestUs); }

  void length_ms(double& ms) {
    std::int64_t us = std::llround(std::clamp<double>(ms, 0, kLongestTime) * 1000);
    length_us(us);
    ms = static_cast<double>(us) / 1000;
  }

  void period(TimeRange& when) {
    for (Millis* edge_ms : {&when.from_ms, &when.to_ms}) {
      std::int64_t us = Io::kReads ? 0 : *edge_ms * 1000;
      instant_us(us);
      *edge_ms = us / 1000;
    }
  }

  void period_if_any(TimeRange& when) {
    std::optional<TimeRange> some = when.empty() ? std::nullopt : std::optional(when);
    maybe(some, [&](TimeRange& there) { period(there); });
    when = some.value_or(TimeRange::none());
  }

  void maybe_instant(std::optional<std::int64_t>& us) {
    maybe(us, [&](std::int64_t& there) { instant_us(there); });
  }

  void place(StepPlace& value) { number(value, static_cast<std::uint64_t>(StepPlace::in_step)); }

  void durations(Durations& of) {
    std::int64_t least_us = of.least_us();
    double sum_ms = of.sum_us() / 1000;
    std::vector<Histogram::Bin> bins = of.histogram().bins();
    length_us(least_us);
    length_ms(sum_ms);
    std::int64_t top_us = least_us;
    std::int64_t total = 0;
    list(bins, [&](Histogram::Bin& bin) {
      std::int64_t rise_us = bin.top - top_us;
      number(rise_us, static_cast<std::uint64_t>(kLongestUs - top_us));
      bin.top = top_us += rise_us;
      number(bin.weight_ms, static_cast<std::uint64_t>(kHighestCount - total));
      total += bin.weight_ms;
    });
    Histogram histogram;
    histogram.add(bins);
    of = {least_us, std::round(sum_ms * 1000), std::move(histogram)};
  }

  void batch(StepTiming::Batch& of) {
    period(of.when);
    for (std::int64_t* part : {&of.first, &of.count, &of.waits}) count(*part);
    expect(of.first > 0 && of.count > 0 && of.waits <= of.count);
    for (double* sum_ms : {&of.step_ms, &of.wait_ms, &of.cycle_ms}) length_ms(*sum_ms);
    for (StepTiming::Extremes* extremes : {&of.step, &of.wait}) {
      length_us(extremes->least_us);
      length_us(extremes->most_us);
    }
  }

  void turn(StepTiming::Turn& of) {
    count(of.number);
    period(of.wait);
    length_ms(of.wait_ms);
    length_ms(of.step_ms);
    TimeRange whole{of.wait.from_ms, of.wait.from_ms + std::llround(of.length_ms)};
    period(whole);
    of.length_ms = static_cast<double>(whole.to_ms - whole.from_ms);
  }

  void timing(StepTiming& of) {
    StepTiming::Parts parts = of.parts();
    number(parts.batch_bits, StepTiming::kMostBits);
    list(parts.batches, [&](StepTiming::Batch& item) { batch(item); }, StepTiming::kMostBatches);
    number(parts.lot_bits, StepTiming::kMostBits);
    list(parts.turns, [&](StepTiming::Turn& item) { turn(item); }, StepTiming::kMostTurns);
    list(parts.long_waits, [&](TimeRange& wait) { period(wait); });
    period(parts.longest.when);
    place(parts.longest.place);
    count(parts.longest.steps_before);
    number(parts.next_longest_ms, static_cast<std::uint64_t>(parts.longest.when.length_ms()));
    of = StepTiming(std::move(parts));
  }

  void marked_time(MarkedTime& time) {
    std::vector<MarkedTime::Part> parts = std::exchange(time, {}).parts();
    list(parts, [&](MarkedTime::Part& part) {
      instant_us(part.from_us);
      instant_us(part.to_us);
      expect(part.from_us <= part.to_us &&
             (time.parts().empty() || time.parts().back().to_us <= part.from_us));
      number(part.gaps_us, static_cast<std::uint64_t>(part.length_us()));
      time.add(part);
    });
  }

  void spans(SpanTally& of) {
    count(of.count);
    count(of.highest_nth);
    marked_time(of.time);
    list(of.recent, [&](SpanInstance& instance) {
      count(instance.nth);
      instant_us(instance.begin_us);
      instant_us(instance.end_us);
      expect(instance.begin_us <= instance.end_us);
    });
    expect(!of.recent.empty() && !of.time.parts().empty() && std::ssize(of.recent) <= of.count);
  }

  void marks(MarkTally& of) {
    for (TimeRange* when : {&of.reach, &of.step_begins, &of.step_marks}) period_if_any(*when);
    number(of.dropped, UINT64_MAX);
    durations(of.steps);
    durations(of.waits);
    timing(of.timing);
    marked_time(of.stepping);
    expect(of.steps.count() == 0 || !of.stepping.parts().empty());
    entries(
        of.spans, [&](std::string& name) { Io::text(name); },
        [&](SpanTally& item) { spans(item); });
  }

  void position(MarkDecoder::Position& at) {
    const auto id = [&](std::uint64_t& value) { number(value, UINT64_MAX); };
    instant_us(at.latest_us);
    place(at.place);
    count(at.steps_begun);
    maybe(at.last_step, [&](StepTimes& step) {
      count(step.nth);
      maybe_instant(step.wait_us);
      instant_us(step.begin_us);
      instant_us(step.end_us);
    });
    entries(at.threads, id, [&](MarkDecoder::Thread& thread) {
      maybe_instant(thread.wait_us);
      maybe_instant(thread.begin_us);
      count(thread.number);
    });
    entries(at.open_spans, id, [&](DecodedSpan& span) {
      Io::text(span.name);
      number(span.is_folded, 1);
      count(span.nth);
      instant_us(span.begin_us);
    });
  }
};

}  // namespace

std::string encode(ProcessTallies tallies) {
  Layout<TallyWriter> layout;
  layout.all(tallies);
  return std::move(layout.out.bytes);
}

ProcessTallies decode_process_tallies(std::string_view bytes, Millis origin_ms) {
  ProcessTallies tallies;
  Layout<TallyReader>{{ByteReader(bytes), origin_ms * 1000}}.all(tallies);
  return tallies;
}

}  // namespace gputape::tape

// Any record comes back as it was written. codec_test.cpp has the samples.

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/text.hpp"
#include "fixtures.hpp"

namespace gputape::tape {
namespace {

// RapidCheck's own numbers stay small in the early rounds, and here the large ones matter.
std::int64_t any_up_to(std::int64_t highest) {
  const auto bits = *rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>());
  const std::uint64_t number = bits >> *rc::gen::element(0, 0, 32, 56);
  return static_cast<std::int64_t>(number % (static_cast<std::uint64_t>(highest) + 1));
}

template <class Number>
std::optional<Number> any_or_none(Number highest = std::numeric_limits<Number>::max()) {
  if (*rc::gen::arbitrary<bool>()) return std::nullopt;
  return static_cast<Number>(any_up_to(highest));
}

std::string any_text() { return valid_utf8(*rc::gen::arbitrary<std::string>()); }

RC_GTEST_PROP(RoundTrip, Primitives, (std::int64_t number, double real, const std::string& text)) {
  ByteWriter out;
  out.signed_varint(number);
  out.text(text);
  out.varint(static_cast<std::uint64_t>(number));
  out.f64(real);
  out.u32(static_cast<std::uint32_t>(number));
  ByteReader in(out.bytes);
  RC_ASSERT(in.signed_varint() == number);
  RC_ASSERT(std::string(in.text()) == text);
  RC_ASSERT(in.varint() == static_cast<std::uint64_t>(number));
  RC_ASSERT(in.f64() == real);
  RC_ASSERT(in.u32() == static_cast<std::uint32_t>(number));
}

RC_GTEST_PROP(RoundTrip, ProcessLists, ()) {
  ProcessList list{any_up_to(kLongestTime), static_cast<SourceId>(any_up_to(kLastSource)), {}};
  for (auto count = any_up_to(6); count > 0; --count) {
    list.processes.push_back({static_cast<std::uint32_t>(any_up_to(UINT32_MAX)),
                              any_or_none<std::int64_t>(), any_up_to(1) == 1, any_text()});
  }
  RC_ASSERT(decode_processes(encode(list)) == list);
}

RC_GTEST_PROP(RoundTrip, Marks, (std::uint32_t pid, std::uint64_t dropped)) {
  MarkBatch batch{pid, any_or_none<int>(), dropped, {}};
  const std::vector<std::string> names{"", any_text(), any_text()};
  for (auto count = any_up_to(12); count > 0; --count) {
    batch.marks.push_back({any_up_to(kLongestTime * 1000),
                           static_cast<client::MarkKind>(1 + any_up_to(4)),
                           *rc::gen::arbitrary<std::uint64_t>(), names[any_up_to(2)]});
  }
  RC_ASSERT(decode_marks(encode(batch)) == batch);
}

RC_GTEST_PROP(RoundTrip, Devices, ()) {
  DeviceInfo device;
  device.source = static_cast<SourceId>(1 + any_up_to(kLastSource - 1));
  for (auto* number : {&device.index, &device.mig_index, &device.cuda_index}) {
    *number = any_or_none<int>();
  }
  for (auto* text : {&device.uuid, &device.parent_uuid, &device.name, &device.pci_bus_id,
                     &device.missing[*rc::gen::elementOf(kAllMetrics)]}) {
    *text = any_text();
  }
  device.job_memory_method = static_cast<JobMemoryMethod>(any_up_to(2));
  device.default_power_limit_w = any_or_none<int>(2000);
  device.used_by_job = any_or_none<bool>();
  device.rejected[*rc::gen::elementOf(kAllMetrics)] = any_up_to(kLongestTime);
  RC_ASSERT(decode_device(encode(device)) == device);
}

}  // namespace
}  // namespace gputape::tape

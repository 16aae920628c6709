#pragma once

// The JSON payloads of fact records. Decoding throws MalformedRecord.

#include <map>
#include <utility>

#include "model/launch/run_digest.hpp"

namespace gputape::tape {

// A tape's own metric numbers, for those of its metrics that this version knows.
struct MetricNumbers {
  std::vector<std::optional<Metric>> metrics;

  std::optional<Metric> find(std::uint64_t number) const {
    return number < metrics.size() ? metrics[number] : std::nullopt;
  }
};

std::string encode(const Header& header);
std::string encode(const Driver& driver);
std::string encode(const DeviceInfo& device);
std::string encode(const Job& job);
std::string encode(const Event& event);
std::string encode(const Ending& ending);
std::string encode(const ProcessInfo& process);
// `stamp` stands for what it was made from: on a tape, the bytes before it.
std::string encode(const RunDigest& digest, std::uint64_t stamp);

std::pair<Header, MetricNumbers> decode_header(std::string_view payload);
Driver decode_driver(std::string_view payload);
DeviceInfo decode_device(std::string_view payload);
Job decode_job(std::string_view payload);
Event decode_event(std::string_view payload);
Ending decode_ending(std::string_view payload);
ProcessInfo decode_process(std::string_view payload);
// Nothing if it has another stamp, or is of another release, whose verdict may differ.
std::optional<RunDigest> decode_digest(std::string_view payload, std::uint64_t stamp);

}  // namespace gputape::tape

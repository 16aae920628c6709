#pragma once

// Imports a log that is held in a string.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/text.hpp"
#include "importers/import_log.hpp"
#include "importers/input/named_zone.hpp"
#include "os/system/clock.hpp"
#include "tape/fixtures.hpp"

namespace gputape::importers {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Values = std::vector<double>;

struct Imported : tape::Contents {
  Imported(std::string_view tape, ImportReport made)
      : tape::Contents(tape::open_bytes(tape)),
        report(std::move(made)),
        notes(join(report.notes, "\n")) {}

  // GPUs are numbered from 1, as they appear.
  Values values(Metric metric, SourceId source = 1) const {
    Values found;
    for (const Sample& sample : samples(metric, source)) {
      found.push_back(from_stored(metric, static_cast<double>(sample.value)));
    }
    return found;
  }

  Values utilization(SourceId source = 1) const { return values(Metric::utilization_pct, source); }

  std::vector<Millis> times(SourceId source = 1) const {
    std::vector<Millis> found;
    for (const Sample& sample : samples(Metric::utilization_pct, source)) {
      found.push_back(sample.time_ms);
    }
    return found;
  }

  Tally tally(Metric metric, SourceId source = 1) const {
    TallyBuilder builder(info(metric).kind);
    for (const Sample& sample : samples(metric, source)) builder.add(sample);
    return builder.tally();
  }

  std::vector<Sample> samples(Metric metric, SourceId source) const {
    const auto found = series.find({source, metric});
    return found == series.end() ? std::vector<Sample>{} : found->second;
  }

  std::string start() const { return os::iso_utc(facts.header.started_unix_ms); }
  const DeviceInfo& gpu(SourceId source = 1) const { return facts.devices.at(source); }

  ImportReport report;
  std::string notes;
};

inline Imported imported_from(int fd, ImportOptions options = {}) {
  if (options.timezone.target<Millis (*)(Millis)>()) options.timezone = named_zone("UTC");
  std::string tape;
  ImportReport report = import_log(fd, "gpu.csv", options, tape::appending_to(tape));
  return {tape, std::move(report)};
}

inline os::Fd file_of(std::string_view log) {
  os::Fd file(::memfd_create("log", MFD_CLOEXEC));
  EXPECT_EQ(os::write_all(file.get(), log), 0);
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

inline Imported imported(std::string_view log, ImportOptions options = {}) {
  return imported_from(file_of(log).get(), std::move(options));
}

inline std::string refusal(std::string_view log, ImportOptions options = {}) {
  try {
    return "not refused: " + imported(log, std::move(options)).notes;
  } catch (const Error& error) {
    return error.what();
  }
}

inline ImportOptions every(Millis interval_ms) { return {interval_ms}; }
inline ImportOptions of_gpus(int count) { return {{}, count}; }
inline ImportOptions in_zone(const std::string& zone) { return {{}, {}, named_zone(zone)}; }
inline ImportOptions with_columns(const std::string& list) { return {.columns = list}; }

// nvidia-smi's timestamp, that long after 2024-03-14 00:00.
inline std::string at(Millis ms) {
  return fmt::format("2024/03/{} {:02}:{:02}:{:02}.{:03}", 14 + ms / 86'400'000,
                     ms / 3'600'000 % 24, ms / 60'000 % 60, ms / 1000 % 60, ms % 1000);
}

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t i = text.find(from); i != std::string::npos; i = text.find(from, i + to.size())) {
    text.replace(i, from.size(), to);
  }
  return text;
}

}  // namespace gputape::importers

// The input is a log. It may start with a line "--columns=A,B,C" and a line "--gpu-count=N".

#include "base/error.hpp"
#include "base/text.hpp"
#include "checks.hpp"
#include "importers/import_log.hpp"
#include "importers/input/named_zone.hpp"
#include "os/process/subprocess.hpp"
#include "target.hpp"

namespace gputape::fuzz {
namespace {

std::optional<std::string> take_option(std::string_view& log, std::string_view start) {
  const size_t end = log.find('\n');
  if (!log.starts_with(start) || end == std::string_view::npos) return std::nullopt;
  std::string value(log.substr(start.size(), end - start.size()));
  log.remove_prefix(end + 1);
  return value;
}

class ReadingChecker : public tape::TapeVisitor {
 public:
  void take_column(const Column& column) override {
    const Metric metric = column.key.metric;
    Millis& latest_ms = latest_ms_[column.key];
    require(latest_ms <= column.times_ms.front(), "a series never goes back in time");
    latest_ms = column.times_ms.back();
    for (const Stored value : column.values) {
      require(to_stored(metric, from_stored(metric, static_cast<double>(value))).has_value(),
              "each reading is in its metric's range");
    }
  }

 private:
  std::map<SeriesKey, Millis> latest_ms_;
};

void check_import(std::string_view log) {
  importers::ImportOptions options;
  options.interval_ms = 1000;
  options.timezone = importers::named_zone(log.size() % 2 == 0 ? "UTC" : "Europe/Berlin");
  options.columns = take_option(log, "--columns=");
  options.gpu_count = parse_number<int>(take_option(log, "--gpu-count=").value_or(""));
  std::string bytes;
  try {
    importers::import_log(os::memory_file(log).get(), "fuzz.csv", options,
                          [&](std::string_view more, tape::RecordType) {
                            bytes += more;
                            return true;
                          });
  } catch (const Error&) {
    return;
  }
  tape::TapeReader tape(os::memory_file(bytes), "fuzz.tape");
  require(tape.facts().ending.has_value(), "the tape is finished");
  for (const Event& event : tape.facts().events) {
    require(event.kind != "damaged", "the tape is undamaged");
  }
  ReadingChecker checker;
  tape.visit(checker);
  // Summaries have a target of their own, and would take most of this one's time.
  if (log.size() % 8 == 0) check_summaries(std::move(tape));
}

}  // namespace
}  // namespace gputape::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  gputape::fuzz::check_import({reinterpret_cast<const char*>(data), size});
  return 0;
}

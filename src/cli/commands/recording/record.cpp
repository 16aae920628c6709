#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/commands/commands.hpp"
#include "link/recorder_process.hpp"
#include "model/samples.hpp"
#include "os/files/files.hpp"
#include "os/files/tell.hpp"
#include "os/process/signals.hpp"
#include "os/system/clock.hpp"
#include "sources/host/target.hpp"
#include "tape/folder.hpp"
#include "tape/record.hpp"

namespace gputape::cli {
namespace {

constexpr Millis kShortestKeepMs = 2000;

// With no job to protect, a place that cannot be written is an error and not a detour.
void prepare_place(const std::string& output) {
  namespace fs = std::filesystem;
  std::error_code failure;
  const bool is_folder = output.ends_with('/') || fs::is_directory(output, failure);
  const fs::path folder = is_folder ? fs::path(output) : fs::absolute(output).parent_path();
  if (!is_folder && fs::exists(output, failure) && !tape::is_tape_file(output) &&
      fs::file_size(output, failure) != 0) {
    throw Error(output + " is not a tape, and is left alone; give -o another name");
  }
  fs::create_directories(folder, failure);
  if (!failure && os::may_write(folder)) return;
  throw Error(fmt::format("cannot write in {}: {}; give -o another place", folder.string(),
                          failure ? failure.message() : errno_text(errno)));
}

std::string place_to_record(const std::optional<std::string>& output, bool is_rolling) {
  if (output == "-") throw UsageError("a tape cannot go to standard output; give -o a file");
  if (!output) return tape::usual_tape_folder() / (is_rolling ? "history/" : "");
  if (!is_rolling) return *output;
  if (output->ends_with(".tape")) {
    throw UsageError("--keep writes many tapes, so -o takes a folder, such as history/");
  }
  return std::filesystem::path(*output) / "";
}

// A bare 24 would be seconds, and a day's history would be deleted as it was made.
Millis term_of(const std::string& keep) {
  const auto term_ms = parse_duration(keep);
  if (term_ms && !parse_number<double>(trim(keep))) return *term_ms;
  throw UsageError("--keep takes a time with its unit, such as 24h or 7d, not \"" + keep + '"');
}

// False if the recorder ended by itself.
bool record_until_stopped(link::RecorderProcess& recorder, const os::StopSignals& signals,
                          std::optional<Millis> duration_ms, const std::function<void()>& on_news) {
  const SteadyTime started = os::steady_now();
  while (recorder.descriptor() >= 0 && !recorder.has_no_gpu()) {
    on_news();
    const Millis left_ms =
        duration_ms.value_or(TimeRange::kForever) - millis_between(started, os::steady_now());
    if (left_ms <= 0 || signals.take()) return true;
    os::wait_readable({signals.descriptor(), recorder.descriptor()},
                      std::min<Millis>(left_ms, 60'000));
    recorder.take_messages();
  }
  return false;
}

}  // namespace

int record(Arguments arguments) {
  Options options("record [OPTIONS]",
                  "Record this machine's GPUs, and who is on them, until Ctrl-C. "
                  "`top`, `serve`, `report` and `usage` can read the tape meanwhile.");
  link::RecordingRequest request{sources::machine_target()};
  std::optional<std::string> output;
  std::optional<Millis> duration_ms;
  options.value("-o,--output", "TAPE", output,
                "a file, or a folder ending in / (default: ./gputape-runs/ or $GPUTAPE_DIR; with "
                "--keep, history/ in that)");
  add_interval_option(options, request.interval_ms);
  add_gpus_option(options, request.gpus);
  options.duration("--duration", duration_ms, "stop after this long");
  std::optional<std::string> keep;
  options.value("--keep", "TIME", keep,
                "keep a rolling history of this length, such as 24h, in a folder of tapes");
  options.parse(arguments);
  if (keep) {
    request.storage = link::Storage::history;
    request.keep_ms = term_of(*keep);
  }
  check_interval_option(request.interval_ms);
  check_gpus_option(request.gpus);
  if (duration_ms == 0) throw UsageError("--duration must be at least 1ms");
  if (keep && request.keep_ms < std::max(kShortestKeepMs, request.interval_ms.value_or(0) * 4))
    throw UsageError("--keep must be at least 2s, and at least four times --interval");
  request.output = place_to_record(output, keep.has_value());
  prepare_place(request.output);

  // A closed terminal or log must not end a recording.
  os::ignore_broken_pipes();
  const os::StopSignals signals;
  link::RecorderProcess recorder(request, 1000, os::tell);
  const auto place = [&] { return keep ? request.output : recorder.tape_path(); };
  bool has_told_place = false;
  const auto tell_place = [&] {
    if (recorder.tape_path().empty() || std::exchange(has_told_place, true)) return;
    os::tell(fmt::format("recording to {}; {}", place(),
                         duration_ms ? "it stops after " + format_duration(to_seconds(*duration_ms))
                                     : "Ctrl-C stops it"));
  };
  const bool was_stopped = record_until_stopped(recorder, signals, duration_ms, tell_place);
  if (!recorder.finish({})) throw Error("the disk does not answer, so the tape may lack its end");
  if (std::error_code absent; recorder.has_no_gpu())
    std::filesystem::remove(recorder.tape_path(), absent);
  if (!was_stopped || recorder.has_no_gpu() || recorder.tape_path().empty()) return 1;
  // A short recording can be over before its file is there.
  tell_place();
  os::tell("stopped; see `gputape report " + shell_words({place()}) + "`");
  return 0;
}

}  // namespace gputape::cli

#pragma once

#include <memory>

#include "analysis/tapes/tape_set.hpp"
#include "api/inputs/watched_run.hpp"
#include "importers/import_log.hpp"
#include "link/recorder_process.hpp"
#include "os/system/clock.hpp"

namespace gputape::api {

// What a live view looks at: tapes and folders that may grow and rotate, logs, or this machine.
// Times are Unix times. Not thread-safe.
class Watch {
 public:
  struct Machine {
    std::optional<Millis> interval_ms;
    std::optional<std::string> gpus;
    Millis keep_ms = 3'600'000;
  };

  enum class Status : std::uint8_t { waiting, live, silent, ended };

  // These differ only after show_one_run().
  enum class Tapes : std::uint8_t { shown, all };

  // Throws Error if any path cannot be read.
  Watch(const std::vector<std::string>& paths, const importers::ImportOptions& options);

  // Starts a recorder of its own, and does not wait for a driver that is slow. Throws Error.
  explicit Watch(const Machine& machine);
  ~Watch();

  // With nothing to look at yet.
  Watch() = default;

  // Looks at this tape alone from now on. It need not be readable yet.
  void turn_to(const std::string& tape);

  // From now on a folder stands for the runs that `job` names, or else for whichever is its newest.
  // Throws Error if there is no such job, and UsageError if there is no folder for it.
  void show_one_run(const std::optional<std::string>& job);

  // Looks for what is new.
  void refresh();

  // Of all that there is; empty if there is nothing yet.
  TimeRange span(Tapes which = Tapes::shown) const { return extent(which).span; }

  // Whether a tape is being written.
  bool is_live(Tapes which = Tapes::shown) const;

  // It is silent if the last tape has no ending, and has not grown when it should have.
  Status status() const;

  // Why nothing is shown, or that other runs are not; else empty.
  std::string notice(std::string_view how_to_choose = "give `serve --job` one of") const;

  // The names of the shown tapes of jobs that have no ending and no longer grow.
  std::vector<std::string> cut_off_tapes() const;

  // Since the span's end last moved. The clock of the host that writes is not trusted.
  Millis silent_ms(Tapes which = Tapes::shown) const {
    return millis_between(extent(which).moved_at, os::steady_now());
  }

  // The span's end, and the silence since then if it is live.
  Millis now_ms() const;

  // The tapes that have some of that time, or else the last before it. Nothing if there is none.
  std::optional<analysis::TapeSet> open(TimeRange range = {}, Tapes which = Tapes::shown);

  bool is_machine() const { return recorder_ != nullptr; }

  // Readable when its own recorder has written, else -1.
  int descriptor() const { return recorder_ ? recorder_->descriptor() : -1; }

  // Why its own recorder gives nothing, or no more; empty if all is well.
  const std::string& trouble() const { return trouble_; }
  bool has_no_gpu() const { return recorder_ && recorder_->has_no_gpu(); }

 private:
  struct Entry {
    os::Fd file;
    tape::Offset size = 0;
    TimeRange span{0, -1};
    Millis interval_ms = 0;
    bool has_ended = false;
    bool has_job = false;
    int members = 0;               // the ranks or nodes of its job
    std::optional<size_t> folder;  // nothing if it was named itself
    bool is_shown = true;
    SteadyTime grew_at;
    std::optional<tape::TapeReader> opened;  // while it grows

    bool is_among(Tapes which) const { return !span.empty() && (is_shown || which == Tapes::all); }
    bool is_growing() const;
  };

  // Of some tapes, mostly by the one that reaches furthest.
  struct Extent {
    TimeRange span{0, -1};
    SteadyTime moved_at;
    Millis interval_ms = 0;
    bool has_ended = false;
  };

  const Extent& extent(Tapes which) const { return which == Tapes::all ? all_ : shown_; }

  void list_folders();
  void look_at(const std::string& name, Entry& entry);
  void choose_runs();
  WatchedRun run_in(size_t folder) const;
  void measure(Tapes which, Extent& extent) const;

  std::vector<std::string> folders_;
  pid_t owner_ = 0;  // a forked child must not stop the recorder
  std::map<std::string, Entry> entries_;
  Extent shown_;
  Extent all_;
  bool shows_one_run_ = false;
  std::optional<std::string> job_;
  // What the runs were chosen from: for each tape, whether it has a job and whether it grows.
  std::map<std::string, std::pair<bool, bool>> chosen_from_;
  std::vector<std::string> other_runs_;
  std::string trouble_;
  std::unique_ptr<link::RecorderProcess> recorder_;
};

}  // namespace gputape::api

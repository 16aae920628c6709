#pragma once

#include <memory>

#include "analysis/tapes/tape_set.hpp"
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

  // Throws Error if any path cannot be read.
  Watch(const std::vector<std::string>& paths, const importers::ImportOptions& options);

  // Starts a recorder of its own, and does not wait for a driver that is slow. Throws Error.
  explicit Watch(const Machine& machine);
  ~Watch();

  // With nothing to look at yet.
  Watch() = default;

  // Looks at this tape alone from now on. It need not be readable yet.
  void turn_to(const std::string& tape);

  // Looks for what is new.
  void refresh();

  // Of all that there is; empty if there is nothing yet.
  TimeRange span() const { return span_; }

  // Whether a tape is being written.
  bool is_live() const;

  // Since the span's end last moved. The clock of the host that writes is not trusted.
  Millis silent_ms() const { return millis_between(moved_at_, os::steady_now()); }

  // The span's end, and the silence since then if it is live.
  Millis now_ms() const;

  // The tapes that have some of that time, or else the last before it. Nothing if there is none.
  std::optional<analysis::TapeSet> open(TimeRange range = {});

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
    bool has_ended = false;
    bool is_in_folder = false;
    SteadyTime grew_at;
    std::optional<tape::TapeReader> opened;  // by the last refresh, and not yet handed out
  };

  void list_folders();
  void look_at(const std::string& name, Entry& entry);

  std::vector<std::string> folders_;
  pid_t owner_ = 0;  // a forked child must not stop the recorder
  std::map<std::string, Entry> entries_;
  TimeRange span_{0, -1};
  SteadyTime moved_at_;
  std::string trouble_;
  std::unique_ptr<link::RecorderProcess> recorder_;
};

}  // namespace gputape::api

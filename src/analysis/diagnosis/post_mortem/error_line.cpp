#include "analysis/diagnosis/post_mortem/error_line.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "analysis/diagnosis/post_mortem/error_kind.hpp"
#include "base/text.hpp"

namespace gputape::analysis {
namespace {

constexpr std::string_view kNumerals = "0123456789";
constexpr std::string_view kIdentifierLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
constexpr std::string_view kTracebackHeading = "Traceback (most recent call last):";

struct LogLine {
  std::string label;  // tells whose it is, where processes share the file
  std::optional<int> rank;
  std::string_view text;
  bool is_in_group = false;  // of exceptions

  bool is_indented() const { return text.starts_with(' ') || text.starts_with('\t'); }
};

struct LoggedError {
  std::string text;
  std::optional<int> rank;
  ErrorKind kind = ErrorKind::other;
  bool is_uncaught = false;
  bool is_recent = false;
  size_t lines_before = 0;  // of ordinary output
  bool has_ended_a_thread = false;
  std::string sequel = {};  // the next line, if it ends in a colon

  bool was_only_logged() const { return !is_uncaught && !has_ended_a_thread; }
  bool is_group() const {
    return text.ends_with(" sub-exception)") || text.ends_with(" sub-exceptions)");
  }

  // PyTorch's hook for uncaught exceptions adds the rank, so such a one was never merely logged.
  bool has_ended_a_rank() const { return is_uncaught && rank; }
};

// The last byte of the terminal's escape sequence that begins there.
size_t end_of_escape(std::string_view line, size_t at) {
  if (++at >= line.size()) return at;
  // A text, such as a window's title or a link, runs up to BEL or the next escape.
  if (contains("]PX^_", line.substr(at, 1)))
    return std::min(line.find_first_of("\a\x1b", at), line.size()) - 1;
  const bool has_parameters = line[at] == '[';
  if (has_parameters) ++at;
  while (at < line.size() && line[at] >= ' ' && line[at] < (has_parameters ? '@' : '0')) ++at;
  return at;
}

std::string without_escapes(std::string_view line) {
  std::string plain;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '\x1b') {
      i = end_of_escape(line, i);
    } else if (line[i] == '\t' || static_cast<unsigned char>(line[i]) >= ' ') {
      plain += line[i];
    }
  }
  return plain;
}

// The length of a launcher's label at its start: "[rank3]:", "[default0]:", "[1,0]<stderr>:", and
// srun's " 3:".
size_t label_length(std::string_view text) {
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos) return 0;
  const std::string_view label = trim(text.substr(0, colon));
  const bool is_bracketed = text.starts_with('[') && !contains(label, " ") &&
                            (label.ends_with(']') || label.ends_with('>'));
  const bool is_number = parse_number<unsigned>(label) && text.substr(colon).starts_with(": ");
  return is_bracketed || is_number ? colon + 1 : 0;
}

LogLine split_label(std::string_view text) {
  // A progress bar leaves its line unfinished.
  for (const std::string_view glued : {std::string_view("[rank"), kTracebackHeading}) {
    const size_t at = text.find(glued);
    if (at != std::string_view::npos && contains(text.substr(0, at), "%|")) text.remove_prefix(at);
  }
  LogLine line;
  while (const size_t length = label_length(text)) {
    if (!line.rank) line.rank = rank_in(text);
    line.label += text.substr(0, length);
    text.remove_prefix(length + (text.substr(length).starts_with(' ') ? 1 : 0));
  }
  // Python draws a margin beside a group of exceptions.
  if (const size_t margin = text.find_first_not_of(' ');
      margin > 0 && margin < text.size() &&
      (text.substr(margin).starts_with("| ") || text.substr(margin).starts_with("+ Exception "))) {
    text.remove_prefix(margin + 2);
    line.is_in_group = true;
  }
  line.text = text.substr(0, text.find_last_not_of(" \t") + 1);
  return line;
}

// The "a.b.Name" of a line that is "a.b.Name" or "a.b.Name: message"; else empty.
std::string_view exception_type_of(std::string_view text) {
  const std::string_view type = text.substr(0, text.find(':'));
  const auto is_letter = [](char c) { return contains(kIdentifierLetters, {&c, 1}); };
  const bool is_name = !type.empty() && is_letter(type[0]) &&
                       !contains(kNumerals, type.substr(0, 1)) && is_letter(type.back()) &&
                       std::all_of(type.begin(), type.end(), [&](char c) {
                         return is_letter(c) || c == '.' || c == '<' || c == '>';
                       });
  const std::string_view rest = text.substr(type.size());
  return is_name && (rest.size() <= 1 || rest[1] == ' ') ? type : "";
}

// Also as glog marks one: "W0105 ...", "[W105 ..." and "...: W file.cc:1]".
bool is_warning_line(std::string_view text) {
  if (text.starts_with('[')) text.remove_prefix(1);
  const bool has_letter =
      text.size() > 1 && text[0] == 'W' && contains("0123456789 ", text.substr(1, 1));
  return has_letter || contains(text, ": W ") || contains(ascii_lower(text), "warn");
}

// An exception that nobody caught has passed through the program's outermost frame.
bool is_outermost_frame(std::string_view text) {
  return text.ends_with(", in <module>") || text.ends_with(", in _run_module_as_main");
}

// That of a thread, or of a child of multiprocessing.
bool is_threads_outermost_frame(std::string_view text) {
  return text.ends_with(", in _bootstrap_inner") || text.ends_with(", in _bootstrap");
}

// Not "wandb: ..." or "INFO: ...", which other threads print in the midst of a traceback.
bool looks_like_class(std::string_view type) {
  const auto holds = [&](char from, char to) {
    return std::any_of(type.begin(), type.end(), [&](char c) { return c >= from && c <= to; });
  };
  return holds('a', 'z') && (holds('A', 'Z') || contains(type, "."));
}

bool names_a_cause(ErrorKind kind) {
  return kind != ErrorKind::other && root_weight(kind) > root_weight(ErrorKind::child_failed);
}

class ErrorScan {
 public:
  explicit ErrorScan(const LogEnding& ending) : ending_(ending) {}

  // `end` is where the line ends in the text.
  void take(const LogLine& line, size_t end) {
    if (line.text.empty() || line.text.starts_with("gputape: ")) return;
    is_recent_ = end >= ending_.recent_from;
    if (end >= ending_.hung_from && !lines_before_hang_) lines_before_hang_ = ordinary_lines_;
    Writer& writer = writers_[line.label];
    const std::string_view text = trim(line.text);
    const bool follows_heading = std::exchange(writer.follows_heading, false);
    if (std::exchange(writer.follows_colon, false) && !text.ends_with(kTracebackHeading))
      errors_[writer.last.value_or(0)].sequel.append(" ").append(text);
    if (text.starts_with("what():")) {
      add(writer, line, trim(text.substr(text.find(':') + 1)), true);
      has_reason_to_abort_ = is_recent_;
    } else if (!line.is_indented()) {
      take_unindented(writer, line);
    } else if (follows_heading) {
      writer.is_uncaught |= line.rank || is_outermost_frame(text);
      writer.ends_a_thread = is_threads_outermost_frame(text);
    } else if (writer.open_tracebacks == 0 && !complete(writer, text)) {
      take_launchers_report(writer, text);
    }
    writer.follows_frame = line.is_indented();
  }

  std::string best() const {
    const auto order = [](const LoggedError& of) {
      return std::tuple(of.kind != ErrorKind::child_failed, of.is_uncaught, root_weight(of.kind),
                        of.is_recent, of.has_ended_a_rank());
    };
    const LoggedError* best = nullptr;
    for (const LoggedError* error : last_errors()) {
      if (error->kind == ErrorKind::none) continue;
      // Of one process the last error ended it; of several ranks the first brought down the rest.
      if (best == nullptr || order(*error) > order(*best) ||
          (order(*error) == order(*best) && error->rank == best->rank)) {
        best = error;
      }
    }
    if (best == nullptr) return "";
    const std::string text = best->text + best->sequel;
    return best->rank ? fmt::format("[rank{}]: {}", *best->rank, text) : text;
  }

 private:
  // How an exception is tied to the one that was printed before it.
  enum class Chain : std::uint8_t { none, context, cause };

  struct Writer {
    int open_tracebacks = 0;  // processes without labels can interleave theirs
    bool follows_heading = false;
    bool follows_frame = false;
    bool follows_colon = false;
    bool is_uncaught = false;
    bool ends_a_thread = false;
    bool is_ignored = false;
    bool is_in_root_cause = false;  // of torchrun's report
    std::optional<int> reported_rank;
    Chain chain = Chain::none;
    std::optional<size_t> last;  // among the errors
  };

  void take_unindented(Writer& writer, const LogLine& line) {
    const std::string_view text = line.text;
    const std::string_view type = exception_type_of(text);
    const bool is_named_so = type.ends_with("Error") || type.ends_with("Exception");
    if (text.ends_with(kTracebackHeading)) {
      // A loader passes on its worker's exception inside one that says less.
      if (writer.open_tracebacks++ == 0 && !text.starts_with("Original "))
        writer.is_uncaught = false;
      writer.follows_heading = true;
    } else if (text.starts_with("Exception ignored")) {
      writer.is_ignored = true;
    } else if (text.starts_with("During handling of the above exception")) {
      writer.chain = Chain::context;
    } else if (text.starts_with("The above exception was the direct cause")) {
      writer.chain = Chain::cause;
    } else if (text.starts_with("Root Cause (first observed failure)")) {
      writer.is_in_root_cause = true;
    } else if (text.starts_with("Fatal Python error: ")) {
      add_crash(writer, line);
    } else if (writer.open_tracebacks > 0 &&
               (is_named_so || (writer.follows_frame && looks_like_class(type)))) {
      end_traceback(writer, line);
    } else if ((looks_like_class(type) && open_group(writer, line)) ||
               text.starts_with("frame #") || complete(writer, text)) {
      return;
    } else if (is_named_so && type.size() < text.size() && type != "Error" &&
               !type.starts_with("nccl")) {
      // As after a SyntaxError, or a traceback that a library has drawn.
      add(writer, line, text, false);
    } else {
      take_other(writer, line);
    }
  }

  void end_traceback(Writer& writer, const LogLine& line) {
    --writer.open_tracebacks;
    const Chain chain = std::exchange(writer.chain, Chain::none);
    if (std::exchange(writer.is_ignored, false) || open_group(writer, line)) return;
    if (chain != Chain::none && writer.last) {
      LoggedError& earlier = errors_[*writer.last];
      earlier.is_uncaught |= writer.is_uncaught;
      if (chain == Chain::cause && names_a_cause(earlier.kind)) return;
    }
    add(writer, line, line.text, writer.is_uncaught);
    errors_.back().has_ended_a_thread = writer.ends_a_thread;
  }

  // A group of exceptions says little, so its first member takes its place.
  bool open_group(Writer& writer, const LogLine& line) {
    LoggedError* group = fresh_error_of(writer);
    if (!line.is_in_group || group == nullptr || !group->is_group()) return false;
    group->text = line.text;
    group->kind = error_kind_of(line.text);
    writer.follows_colon = line.text.ends_with(':');
    return true;
  }

  // torchrun ends with a table on the rank that failed first, which may be all that tells of a
  // signal.
  void take_launchers_report(Writer& writer, std::string_view text) {
    if (!writer.is_in_root_cause) return;
    const std::string_view name = trim(text.substr(0, text.find(':')));
    const std::string_view value = trim(text.substr(text.find(':') + 1));
    if (name == "rank") writer.reported_rank = parse_number<int>(value.substr(0, value.find(' ')));
    if (name != "traceback") return;
    writer.is_in_root_cause = false;
    if (value.starts_with("Signal ") && error_kind_of(value) != ErrorKind::other)
      add_crash(writer, {"", writer.reported_rank, value});
  }

  void add_crash(Writer& writer, const LogLine& line) {
    const bool is_abort = line.text.ends_with(": Aborted") || contains(line.text, "(SIGABRT)");
    if (!is_abort || !has_reason_to_abort_) add(writer, line, line.text, true);
  }

  // Native code prints no traceback.
  void take_other(Writer& writer, const LogLine& line) {
    const ErrorKind kind = error_kind_of(line.text);
    const LoggedError* last = fresh_error_of(writer);
    if (!names_a_cause(kind) || kind == ErrorKind::crash || is_warning_line(line.text)) {
      ++ordinary_lines_;
      if (!writer.follows_frame) writer.open_tracebacks = 0;
    } else if (last == nullptr || last->kind != kind) {
      // No process lives through these two.
      const bool is_fatal = kind == ErrorKind::kernel_fault || kind == ErrorKind::timeout;
      add(writer, line, line.text, is_fatal);
      has_reason_to_abort_ |= is_fatal && is_recent_;
    }
  }

  // The one that the next line may still belong to.
  LoggedError* fresh_error_of(const Writer& writer) {
    constexpr size_t kLongestMessage = 10;
    LoggedError* error = writer.last ? &errors_[*writer.last] : nullptr;
    const bool is_fresh = error != nullptr && error->is_recent == is_recent_ &&
                          ordinary_lines_ - error->lines_before <= kLongestMessage;
    return is_fresh ? error : nullptr;
  }

  // TensorFlow and NCCL give their reason some lines below the exception.
  bool complete(const Writer& writer, std::string_view text) {
    constexpr size_t kLongestType = 80;
    LoggedError* error = fresh_error_of(writer);
    if (error == nullptr || error->kind != ErrorKind::other ||
        !(error->text.ends_with(':') || contains(error->text, "NCCL error"))) {
      return false;
    }
    const ErrorKind kind =
        error_kind_of(error->text.substr(0, kLongestType).append(" ").append(text));
    if (!names_a_cause(kind)) return false;
    error->text.append(" ").append(text);
    error->sequel.clear();
    error->kind = kind;
    return true;
  }

  void add(Writer& writer, const LogLine& line, std::string_view text, bool is_uncaught) {
    writer.last = errors_.size();
    writer.follows_colon = text.ends_with(':');
    errors_.push_back({std::string(text), line.rank, error_kind_of(text), is_uncaught, is_recent_,
                       ordinary_lines_});
  }

  // Those after which the job went on, for long or with much to say in a row, are left out. A rank
  // that has failed can hang as it exits, so for that it takes both. A job that hangs does not go
  // on, whatever it prints.
  std::vector<const LoggedError*> last_errors() const {
    constexpr size_t kLongestFarewell = 100;
    constexpr size_t kLongestFarewellIfCaught = 40;
    std::vector<const LoggedError*> last;
    size_t lines_to = ordinary_lines_;
    size_t longest_run = 0;
    size_t longest_run_at_work = 0;
    const size_t work_end = lines_before_hang_.value_or(ordinary_lines_);
    for (auto error = errors_.rbegin(); error != errors_.rend(); ++error) {
      longest_run = std::max(longest_run, lines_to - error->lines_before);
      longest_run_at_work =
          std::max(longest_run_at_work,
                   std::min(lines_to, work_end) - std::min(error->lines_before, work_end));
      lines_to = error->lines_before;
      if (ending_.was_stopped && error->was_only_logged() && !error->rank) continue;
      const bool is_near = (error->was_only_logged() ? longest_run : longest_run_at_work) <=
                           (error->is_uncaught ? kLongestFarewell : kLongestFarewellIfCaught);
      if (error->has_ended_a_rank() ? error->is_recent || is_near : error->is_recent && is_near)
        last.push_back(&*error);
    }
    std::reverse(last.begin(), last.end());
    return last;
  }

  LogEnding ending_;
  std::map<std::string, Writer> writers_;
  std::vector<LoggedError> errors_;
  size_t ordinary_lines_ = 0;
  std::optional<size_t> lines_before_hang_;
  bool is_recent_ = false;
  bool has_reason_to_abort_ = false;  // native code has said why, which the signal does not
};

}  // namespace

std::string telling_error(std::string_view text, const LogEnding& ending) {
  constexpr size_t kLongestLine = 4096;
  constexpr size_t kMostLines = 20'000;
  size_t at = text.size();
  for (size_t lines = 0; at > 0 && lines < kMostLines; --at)
    lines += text[at - 1] == '\n' || text[at - 1] == '\r' ? 1 : 0;
  ErrorScan scan(ending);
  while (at < text.size()) {
    const size_t end = std::min(text.find_first_of("\r\n", at), text.size());
    std::string line = without_escapes(text.substr(at, end - at));
    // Half a secret would not be known for one.
    if (line.size() > kLongestLine) line.resize(line.rfind(' ', kLongestLine) + 1);
    scan.take(split_label(line), end);
    at = end + 1;
  }
  return scan.best();
}

}  // namespace gputape::analysis

#include "cli/output/output_kind.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/output/helper.hpp"
#include "os/files/files.hpp"
#include "tape/record.hpp"

namespace gputape::cli {
namespace {

using namespace std::string_view_literals;

// Both are empty if it cannot be read.
struct FileEnds {
  std::string head;
  std::string tail;

  bool has(std::string_view text) const { return contains(head, text) || contains(tail, text); }
};

FileEnds ends_of_file(const std::string& path, std::uint64_t size) {
  const os::Fd file = os::open_without_waiting(path);
  const auto count = static_cast<size_t>(std::min<std::uint64_t>(size, 256 << 10));
  FileEnds ends{std::string(count, '\0'), std::string(count, '\0')};
  const bool is_read = os::read_at(file.get(), ends.head, 0) >= 0 &&
                       os::read_at(file.get(), ends.tail, size - count) >= 0;
  return is_read ? ends : FileEnds{};
}

// A summary, the results of `check` or `compare`, or what `doctor` found.
bool is_own_json(std::string_view json) {
  return (json.starts_with(R"({"schema":)") || json.starts_with(R"({"version":)")) &&
         contains(json, R"("simulated":)");
}

bool is_own_chart(const FileEnds& file) {
  const std::string_view head = file.head;
  // Users draw with Matplotlib too, but hardly at gputape-plot's 110 dots per inch.
  if (head.starts_with("\xFF\xD8")) return contains(head, "JFIF\0\1\1\1\0\x6E\0\x6E"sv);
  if (head.starts_with("\x89PNG"))
    return file.has("matplotlib.org") && contains(head, "pHYs\0\0\x10\xEB\0\0\x10\xEB"sv);
  return (head.starts_with("%PDF") || head.starts_with("<?xml")) && file.has("gputape-plot");
}

// The signs are those that the outputs of every release have, but for PDF and SVG, which had none.
bool is_of_kind(const FileEnds& file, OutputKind kind) {
  const std::string_view head = file.head;
  std::string json = file.head;
  std::erase_if(json, [](char letter) { return letter == ' ' || letter == '\n'; });
  switch (kind) {
    case OutputKind::json:
      return is_own_json(json);
    case OutputKind::csv:
      return head.starts_with("time,elapsed_s,host,index,uuid,");
    case OutputKind::json_lines:
      return head.starts_with(R"({"time":)") && file.has(R"(,"elapsed_s":)") &&
             file.has(R"(,"simulated":)");
    case OutputKind::parquet:
      return head.starts_with("PAR1") && file.has("elapsed_s") && file.has("simulated");
    case OutputKind::hdf5:
      return head.starts_with("\x89HDF") && contains(head.substr(0, 1024), "simulated\0"sv);
    case OutputKind::trace:
      return head.starts_with(R"({"traceEvents":[)") && file.has(R"("otherData":{"started_at":)");
    case OutputKind::page:
      return head.starts_with("<!doctype html>") && file.has("<title>gputape");
    case OutputKind::chart:
      return is_own_chart(file);
    case OutputKind::memory_log:
      return head.starts_with("time,device_id,GPU_memory_usage");
    case OutputKind::list_json:
      return json == "[]" ||
             ((json.starts_with(R"([{"path":)") || json.starts_with(R"([{"user":)")) &&
              contains(json, R"("simulated":)"));
    case OutputKind::list_csv:
      return head.starts_with("path,name,command,directory,git_commit,") ||
             head.starts_with("user,gpu_hours,idle_gpu_hours,");
    case OutputKind::memory_maxima:
      return json.starts_with('{') &&
             json.find_first_not_of(R"({}":,.?0123456789nul)") == std::string::npos;
  }
  return false;
}

// `report --csv gpu.csv` and `run --html ./train.sh` read as if the options were switches.
std::string probable_meaning(const OutputOption& option, const std::string& path) {
  const bool is_program = os::may_run(path) || path.ends_with(".py") || path.ends_with(".sh");
  if (option.operand_use.empty() || (option.operand_use == "run") != is_program) return "";
  return fmt::format(". To {} it, put the file to write first: {} FILE {}", option.operand_use,
                     option.name, shell_words({path}));
}

}  // namespace

void check_replaceable(const OutputOption& option, const std::string& path,
                       const std::vector<std::string>& inputs) {
  const auto status = is_stream(path) ? std::nullopt : os::file_status(path);
  if (!status || !status->is_regular) return;
  const auto is_same = [&](const std::string& input) {
    std::error_code absent;
    return std::filesystem::equivalent(input == "-" ? "/dev/stdin" : input, path, absent);
  };
  const std::string lead = fmt::format("{} would overwrite", option.name);
  if (tape::is_tape_file(path)) {
    throw UsageError(fmt::format("{} the tape {}; give it a file of its own{}", lead, path,
                                 probable_meaning(option, path)));
  }
  if (std::any_of(inputs.begin(), inputs.end(), is_same))
    throw UsageError(fmt::format("{} the input {}; give it a file of its own", lead, path));
  if (status->size == 0 || is_of_kind(ends_of_file(path, status->size), option.kind)) return;
  throw UsageError(fmt::format(
      "{} {}, which is not what gputape writes there; choose another name, or remove it{}", lead,
      path, probable_meaning(option, path)));
}

}  // namespace gputape::cli

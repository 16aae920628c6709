#include "cli/output/helper.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/process/self.hpp"
#include "os/process/subprocess.hpp"
#include "os/system/environment.hpp"

namespace gputape::cli {
namespace {

namespace fs = std::filesystem;

// HDF5 seeks in its file, which a pipe does not allow.
os::Fd scratch_file_for(const std::string& path) {
  std::error_code absent;
  const fs::path folder = is_stream(path)
                              ? fs::path(os::environment_value("TMPDIR").value_or("/tmp"))
                              : fs::absolute(path, absent).parent_path();
  return os::nameless_file_in(folder);
}

}  // namespace

fs::path find_helper(const std::string& name) {
  fs::path beside = os::own_executable().replace_filename(name);
  if (os::may_run(beside)) return beside;
  if (auto on_path = os::find_on_path(name)) return std::move(*on_path);
  throw Error("this needs " + name + ", which is not on PATH; install gputape with pip to get it");
}

bool is_stream(const std::string& path) {
  std::error_code absent;
  return path == "-" || path.starts_with("/dev/std") || fs::is_other(path, absent);
}

void write_through_table_helper(const std::string& kind, const std::string& path,
                                const std::function<void(const views::TextSink&)>& produce) {
  os::OutputFile file(path);
  const os::Fd scratch = scratch_file_for(path);
  const std::string failing = "cannot write " + (path == "-" ? "standard output" : path) + ": ";
  os::FedProgram helper({find_helper(kTableHelper), kind}, scratch.get(), failing);
  produce([&](std::string_view bytes) { helper.feed(bytes); });
  helper.finish();

  const auto copy = [&](std::string_view piece) { file.write(piece); };
  if (const int failure = os::read_pieces(scratch.get(), copy))
    throw Error(failing + errno_text(failure));
  file.commit();
}

}  // namespace gputape::cli

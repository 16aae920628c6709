#include "os/files/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>

#include "base/error.hpp"
#include "os/system/random.hpp"

namespace gputape::os {
namespace {

namespace fs = std::filesystem;

// The temporary name of the newest one, for a signal's handler to find.
std::atomic<const char*> unfinished_output = nullptr;

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  struct stat existing{};
  const bool exists = ::stat(path_.c_str(), &existing) == 0;
  if (path_ == "-" || path_ == "/dev/stdout" || path_ == "/dev/stderr") {
    file_.reset(
        ::fcntl(path_ == "/dev/stderr" ? kStandardError : kStandardOutput, F_DUPFD_CLOEXEC, 3));
  } else if (exists && !S_ISREG(existing.st_mode)) {
    file_.reset(::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  } else {
    std::error_code error;
    target_ = fs::weakly_canonical(fs::absolute(path_, error), error);
    if (!error) fs::create_directories(target_.parent_path(), error);
    if (error) fail(error.value());
    const fs::path temporary = target_.parent_path() / (".gputape-" + random_hex(8));
    const mode_t mode = exists ? existing.st_mode & 0777 : 0666;
    file_.reset(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file_) fail(errno);
    temporary_ = temporary;
    unfinished_output = temporary_.c_str();
  }
  if (!file_) fail(errno);
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
  unfinished_output = nullptr;
}

void OutputFile::discard_unfinished() {
  if (const char* name = unfinished_output) ::unlink(name);
}

void OutputFile::write(std::string_view bytes) {
  constexpr size_t kBufferBytes = 1 << 16;
  buffer_ += bytes;
  if (buffer_.size() >= kBufferBytes) flush();
}

void OutputFile::commit() {
  flush();
  if (::close(file_.release()) != 0) fail(errno);
  if (!temporary_.empty() && ::rename(temporary_.c_str(), target_.c_str()) != 0) fail(errno);
  temporary_.clear();
}

void OutputFile::flush() {
  if (const int error = write_all(file_.get(), buffer_)) fail(error);
  buffer_.clear();
}

void OutputFile::fail(int code) const {
  throw Error(fmt::format("cannot write {}: {}", path_ == "-" ? "standard output" : path_,
                          errno_text(code)));
}

void write_output(const std::string& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace gputape::os

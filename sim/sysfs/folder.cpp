#include "sim/sysfs/folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <stdexcept>

namespace gputape::sim {
namespace {

namespace fs = std::filesystem;

// A file that blocks is a pipe. Those who wait for it are answered once it is out of the way.
class Waiters {
 public:
  Waiters(const fs::path& path, const Entry& entry)
      : pipe_(entry.kind == Entry::Kind::kBlocking ? open(path.c_str(), O_RDWR | O_CLOEXEC) : -1),
        text_(entry.text) {}
  Waiters(const Waiters&) = delete;
  Waiters& operator=(const Waiters&) = delete;
  ~Waiters() {
    if (pipe_ < 0) return;
    [[maybe_unused]] const ssize_t written = write(pipe_, text_.data(), text_.size());
    close(pipe_);
  }

 private:
  int pipe_;
  std::string text_;
};

}  // namespace

void Folder::put(const std::string& name, const Entry& entry) const {
  const fs::path path = root_ / name;
  const fs::path draft = root_ / "draft";
  // So that a root which has been removed is not made again.
  if (!fs::exists(root_)) throw std::runtime_error(root_.string() + " is gone");
  fs::create_directories(path.parent_path());
  if (entry.kind == Entry::Kind::kFolder || fs::is_directory(fs::symlink_status(path)))
    fs::remove(path);
  switch (entry.kind) {
    case Entry::Kind::kFile:
      std::ofstream(draft, std::ios::binary) << entry.text;
      break;
    case Entry::Kind::kLink:
      fs::create_symlink((root_ / entry.text).lexically_relative(path.parent_path()), draft);
      break;
    case Entry::Kind::kFolder:
      fs::create_directory(draft);
      break;
    case Entry::Kind::kBlocking:
      mkfifo(draft.c_str(), 0666);
  }
  fs::rename(draft, path);
}

void Folder::show(const Entries& entries) {
  for (auto old = shown_.begin(); old != shown_.end();) {
    if (entries.contains(old->first)) {
      ++old;
      continue;
    }
    const Waiters waiters(root_ / old->first, old->second);
    // With the folders that it leaves empty.
    std::error_code not_empty;
    for (fs::path name = old->first;
         !name.empty() && !entries.contains(name) && fs::remove(root_ / name, not_empty);)
      name = name.parent_path();
    old = shown_.erase(old);
  }
  for (const auto& [name, entry] : entries) {
    const auto [place, is_new] = shown_.try_emplace(name, entry);
    if (!is_new && place->second == entry) continue;
    const bool blocks_on = !is_new && entry.kind == Entry::Kind::kBlocking &&
                           place->second.kind == Entry::Kind::kBlocking;
    if (!blocks_on) {
      const Waiters waiters(root_ / name,
                            {is_new ? Entry::Kind::kFile : place->second.kind, entry.text});
      put(name, entry);
    }
    place->second = entry;
  }
}

}  // namespace gputape::sim

// A folder that is kept equal to a list of files.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace gputape::sim {

struct Entry {
  enum class Kind { kFile, kLink, kFolder, kBlocking };

  Kind kind = Kind::kFile;
  std::string text;  // a link's target, or what a read gives once it no longer blocks

  bool operator==(const Entry&) const = default;
};

// By their paths from the root.
using Entries = std::map<std::string, Entry>;

// A reader sees each file whole, old or new. Failures throw std::runtime_error.
class Folder {
 public:
  explicit Folder(std::filesystem::path root) : root_(std::move(root)) {}

  // Writes what has changed, and removes what the last call had and this one has not.
  void show(const Entries& entries);

 private:
  void put(const std::string& name, const Entry& entry) const;

  std::filesystem::path root_;
  Entries shown_;
};

}  // namespace gputape::sim

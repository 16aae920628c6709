#include "sources/host/checkout.hpp"

#include "base/text.hpp"
#include "os/files/files.hpp"

namespace gputape::sources {
namespace {

using std::filesystem::path;

// Empty unless it is a regular file.
std::string git_file(const path& file) {
  const auto status = os::file_status(file);
  return status && status->is_regular ? std::string(trim(os::read_file(file).value_or(""))) : "";
}

std::string commit_in(const path& git) {
  constexpr std::string_view kPointer = "ref: ";
  std::string head = git_file(git / "HEAD");
  if (!head.starts_with(kPointer)) return head;
  const std::string branch = head.substr(kPointer.size());
  // A worktree has a HEAD of its own, and shares the branches.
  const path common = git / git_file(git / "commondir");
  if (std::string loose = git_file(common / branch); !loose.empty()) return loose;
  const std::string packed = git_file(common / "packed-refs");
  for (const std::string_view line : split(packed, '\n')) {
    if (line.ends_with(" " + branch)) return std::string(line.substr(0, line.find(' ')));
  }
  return "";
}

}  // namespace

std::string git_commit_at(const path& folder) {
  constexpr std::string_view kPointer = "gitdir: ";
  if (!folder.is_absolute()) return "";
  if (!os::file_status(folder / ".git"))
    return folder.has_relative_path() ? git_commit_at(folder.parent_path()) : "";
  const std::string link = git_file(folder / ".git");
  const std::string commit =
      commit_in(folder / (link.starts_with(kPointer) ? link.substr(kPointer.size()) : ".git"));
  const bool is_hash = (commit.size() == 40 || commit.size() == 64) &&
                       commit.find_first_not_of("0123456789abcdef") == std::string::npos;
  return is_hash ? commit : "";
}

}  // namespace gputape::sources

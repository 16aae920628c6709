#include "cli/server/token_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/files/files.hpp"
#include "os/files/tell.hpp"
#include "os/system/random.hpp"

namespace gputape::cli {
namespace {

constexpr size_t kLongestToken = 256;
constexpr size_t kShortestSafeToken = 16;

bool write_line(const std::string& path, const std::string& line) {
  std::FILE* file = std::fopen(path.c_str(), "we");
  if (file == nullptr) return false;
  const bool is_written = std::fputs((line + "\n").c_str(), file) >= 0;
  return std::fclose(file) == 0 && is_written;
}

// By way of a temporary file, as that is private from its first instant.
void write_new_token(const std::string& path) {
  const std::string token = os::secret_hex();
  std::error_code failure;
  const std::string target = std::filesystem::weakly_canonical(path, failure);
  const auto temporary = failure ? std::nullopt : os::make_temporary_file(target + ".");
  if (temporary && write_line(*temporary, token)) {
    std::filesystem::rename(*temporary, target, failure);
    if (!failure) return;
  }
  const std::string reason = failure ? failure.message() : errno_text(errno);
  if (temporary) std::filesystem::remove(*temporary, failure);
  throw Error(
      fmt::format("cannot write a token to {}: {}; give --token-file another place", path, reason));
}

std::string read_token(const std::string& path) {
  std::array<char, 2 * kLongestToken> bytes{};
  const os::Fd file = os::open_to_read(path);
  const std::ptrdiff_t size = file ? os::read_some(file.get(), bytes) : -1;
  if (size < 0) throw Error("cannot read the token in " + path + ": " + errno_text(errno));
  const std::string_view token = trim({bytes.data(), static_cast<size_t>(size)});
  const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (token.empty() || token.size() > kLongestToken ||
      !std::all_of(token.begin(), token.end(), is_visible)) {
    throw Error(
        fmt::format("{} does not hold a token, which is one word of up to {} ASCII characters; "
                    "give --token-file a new name, and it makes one",
                    path, kLongestToken));
  }
  return std::string(token);
}

}  // namespace

std::string token_from_file(const std::string& path) {
  const auto status = os::file_status(path);
  if (!status || (status->is_regular && status->size == 0)) write_new_token(path);
  std::string token = read_token(path);
  using std::filesystem::perms;
  std::error_code unknown;
  if ((std::filesystem::status(path, unknown).permissions() & perms::others_read) != perms::none)
    os::tell("other users may read the token in " + path + "; `chmod 600` stops that");
  if (token.size() < kShortestSafeToken)
    os::tell("the token in " + path + " is so short that it could be guessed");
  return token;
}

}  // namespace gputape::cli

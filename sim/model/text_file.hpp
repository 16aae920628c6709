// Reads a whole file.
#pragma once

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>

namespace gputape::sim {

// Throws std::runtime_error, without the path.
inline std::string read_text(const std::string& path, std::size_t limit_mib) {
  const auto close_file = [](std::FILE* open_file) { std::fclose(open_file); };
  const std::unique_ptr<std::FILE, decltype(close_file)> file(std::fopen(path.c_str(), "re"));
  if (!file) throw std::runtime_error(std::strerror(errno));
  std::string text;
  std::array<char, 4096> block{};
  while (const std::size_t size = std::fread(block.data(), 1, block.size(), file.get())) {
    text.append(block.data(), size);
    if (text.size() > limit_mib << 20) {
      throw std::runtime_error("larger than " + std::to_string(limit_mib) + " MiB");
    }
  }
  if (std::ferror(file.get()) != 0) throw std::runtime_error(std::strerror(errno));
  return text;
}

}  // namespace gputape::sim

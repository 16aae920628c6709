// Stands in for libFuzzer: runs a target once on each file in a folder.

#include <filesystem>
#include <vector>

#include "os/files/fd.hpp"
#include "target.hpp"

// NOLINTNEXTLINE(bugprone-exception-escape): it is how a finding fails the test
int main(int argc, char** argv) {
  using gputape::fuzz::require;
  require(argc == 2 && !std::filesystem::is_empty(argv[1]), "the argument is a folder of inputs");
  for (const auto& file : std::filesystem::directory_iterator(argv[1])) {
    std::fprintf(stderr, "%s\n", file.path().c_str());
    const std::string text = gputape::os::read_file(file.path()).value();
    // With no spare room behind it, so that ASan sees a read past the end.
    const std::vector<std::uint8_t> bytes(text.begin(), text.end());
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
}

// The input is a tape.

#include "base/error.hpp"
#include "checks.hpp"
#include "os/process/subprocess.hpp"
#include "target.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  using namespace gputape;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  // Whole, or through its rollups as a long tape is.
  const tape::Offset read_whole_bytes = size % 2 == 0 ? tape::TapeReader::kReadWholeBytes : 0;
  std::optional<tape::TapeReader> tape;
  try {
    tape.emplace(os::memory_file(bytes), "fuzz.tape", read_whole_bytes);
  } catch (const Error&) {
    return 0;
  }
  fuzz::check_summaries(std::move(*tape));
  return 0;
}

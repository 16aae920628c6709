#include "api/inputs/snapshot.hpp"

#include "api/inputs/inputs.hpp"
#include "link/recorder_process.hpp"
#include "os/process/subprocess.hpp"
#include "sources/host/target.hpp"

namespace gputape::api {

analysis::TapeSet snapshot(const std::optional<std::string>& gpus,
                           const std::function<void()>& meanwhile) {
  // No job is waiting, and a driver without persistence mode takes seconds to start.
  constexpr Millis kPatienceMs = 8000;
  const link::RecordingRequest request{sources::machine_target(), link::Storage::descriptor, "",
                                       link::kDefaultIntervalMs, gpus};
  os::Fd tape = os::memory_file();
  // Whatever it warns of is on the tape too.
  link::RecorderProcess recorder(
      request, kPatienceMs, [](const std::string& /*text*/) {}, tape.get());
  meanwhile();
  recorder.finish({});
  return set_of({std::move(tape), "the recorder's answer"});
}

}  // namespace gputape::api

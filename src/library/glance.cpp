#include "library/glance.hpp"

#include "library/inputs.hpp"
#include "link/recorder_process.hpp"
#include "os/process/subprocess.hpp"
#include "sources/host/target.hpp"

namespace gputape {

TapeSet glance(const std::optional<std::string>& gpus, const std::function<void()>& meanwhile) {
  // No job is waiting, and a driver without persistence mode takes seconds to start.
  constexpr Millis kPatienceMs = 8000;
  const RecordingRequest request{sources::machine_target(), Storage::descriptor, "",
                                 kDefaultIntervalMs, gpus};
  Fd tape = memory_file();
  // Whatever it warns of is on the tape too.
  RecorderProcess recorder(request, kPatienceMs, [](const std::string& /*text*/) {}, tape.get());
  meanwhile();
  recorder.finish({});
  return set_of({std::move(tape), "the recorder's answer"});
}

}  // namespace gputape

#include "cli/server/job_server.hpp"

#include "base/error.hpp"
#include "cli/server/site.hpp"
#include "os/files/tell.hpp"
#include "os/process/self.hpp"

namespace gputape::cli {

JobServer::JobServer(const ListenOptions& options) {
  if (!options.address) return;
  try {
    const Listener listener = options.listen();
    auto [ours, theirs] = os::Channel::open_pair();
    ours.send(link::Message("serve")
                  .with("token", listener.token)
                  .with("metric_names", options.metric_names));
    link::spawn_hidden(kServerCommand, theirs.descriptor(), -1, listener.socket.get());
    channel_ = std::move(ours);
    listener.tell_address();
  } catch (const Error& error) {
    os::tell(std::string(error.what()) + "; the job goes on without a server");
  }
}

JobServer::~JobServer() {
  constexpr Millis kLongestEndingMs = 5000;
  if (!channel_.is_open()) return;
  channel_.send(link::Message("end"));
  // The server says nothing, so this returns when it is gone.
  channel_.receive(kLongestEndingMs);
}

void JobServer::show(const std::string& tape) {
  if (channel_.is_open() && !tape.empty() && std::exchange(shown_, tape) != tape)
    channel_.send(link::Message("tape").with("path", tape));
}

int run_job_server() {
  os::close_descriptors(link::kListenerDescriptor + 1);
  os::name_process("gputape-serve");
  os::Channel wrapper{os::Fd(link::kControlDescriptor)};
  const link::Message settings(wrapper.receive(0).value_or(os::Packet()));
  const auto token = settings.text("token");
  if (!token) return 2;
  Site site(std::make_unique<api::Watch>(),
            {.token = *token,
             .has_dcgm_names = settings.text("metric_names") == "dcgm",
             .ends_with_job = true});
  HttpServer server(os::Fd(link::kListenerDescriptor), site.routes());
  bool has_ended = false;
  server.serve(wrapper.descriptor(), [&] {
    while (const auto packet = wrapper.receive(0)) {
      const link::Message message(*packet);
      if (const auto tape = message.text("path")) site.turn_to(*tape);
      if (message.verb() != "end") continue;
      has_ended = true;
      server.release_held();
    }
    return wrapper.is_open() && (!has_ended || server.owes_answers());
  });
  // Before the wrapper hears of the end, as its successor may want the port at once.
  os::Fd(link::kListenerDescriptor).reset();
  os::exit_now(0);
}

}  // namespace gputape::cli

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
    auto [ours, theirs] = Channel::open_pair();
    ours.send({listener.token, options.has_dcgm_names() ? "dcgm" : ""});
    spawn_hidden(kServerCommand, theirs.descriptor(), -1, listener.socket.get());
    channel_ = std::move(ours);
    listener.tell_address();
  } catch (const Error& error) {
    tell(std::string(error.what()) + "; the job goes on without a server");
  }
}

void JobServer::show(const std::string& tape) {
  if (channel_.is_open() && !tape.empty() && std::exchange(shown_, tape) != tape)
    channel_.send({tape});
}

int run_job_server() {
  close_descriptors(kListenerDescriptor + 1);
  name_process("gputape-serve");
  Channel wrapper{Fd(kControlDescriptor)};
  const Message settings = wrapper.receive(0).value_or(Message{});
  if (settings.size() != 2) return 2;
  Site site(std::make_unique<Watch>(), settings[0], settings[1] == "dcgm");
  HttpServer server(Fd(kListenerDescriptor), site.routes());
  server.serve(wrapper.descriptor(), [&] {
    while (const auto message = wrapper.receive(0)) site.turn_to(message->front());
    return wrapper.is_open();
  });
  exit_now(0);
}

}  // namespace gputape::cli

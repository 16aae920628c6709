#include "base/error.hpp"
#include "cli/commands/commands.hpp"
#include "cli/options/watch_options.hpp"
#include "cli/server/listener.hpp"
#include "cli/server/site.hpp"
#include "os/files/tell.hpp"
#include "os/process/self.hpp"
#include "os/process/signals.hpp"
#include "tape/folder.hpp"

namespace gputape::cli {

int serve(Arguments arguments) {
  Options options(
      "serve [OPTIONS] [TAPE|FOLDER|LOG...]",
      "Show this machine's GPUs, or tapes as they grow, on a web page and to Prometheus at "
      "/metrics, until Ctrl-C. The page needs the token in the printed address. Without tapes, the "
      "last hour of readings is kept. Given a folder, the page shows the newest run.");
  ListenOptions listen_options;
  listen_options.add_to(options,
                        "a port, or HOST:PORT (default: 127.0.0.1:9488, or the next free port)");
  options.value("--token-file", "FILE", listen_options.token_file,
                "keep the token in this file, so that an open page still works after a restart");
  std::optional<std::string> job;
  options.value("--job", "ID", job,
                "choose a run in a folder, by its job id or the name of one of its tapes");
  WatchOptions watch_options(
      options, "time between readings (default: 100ms, or longer if the driver is slow)");
  options.parse(arguments);
  listen_options.check();

  if (job) watch_options.default_to(tape::usual_tape_folder());

  Listener listener = listen_options.listen();
  std::unique_ptr<api::Watch> watch = watch_options.open(std::nullopt);
  watch->show_one_run(job);
  const std::string notice = watch->is_machine() ? "" : watch->notice();
  if (watch->has_no_gpu()) throw Error(watch->trouble());
  const os::StopSignals signals;
  Site site(std::move(watch), {listener.token, listen_options.has_dcgm_names()});
  HttpServer server(std::move(listener.socket), site.routes());
  listener.tell_address();
  if (!notice.empty()) os::tell(notice);
  server.serve(signals.descriptor(), [&] { return !signals.take() && site.failure().empty(); });
  const std::string failure = site.failure();
  if (!failure.empty()) os::tell(failure);
  // Its threads may be waiting for a disk.
  os::exit_now(failure.empty() ? 0 : 1);
}

}  // namespace gputape::cli

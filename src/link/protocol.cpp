#include "link/protocol.hpp"

#include <fmt/format.h>

namespace gputape::link {
namespace {

// To be raised only when a key changes its meaning.
constexpr int kLinkVersion = 3;

std::optional<std::string> rate_text(std::optional<double> rate) {
  return rate ? std::optional(fmt::format("{}", *rate)) : std::nullopt;
}

std::map<std::string, std::string> assignments_in(const Message& message, std::string_view key) {
  std::map<std::string, std::string> values;
  for (const std::string& text : message.texts(key)) {
    const size_t equals = text.find('=');
    values[text.substr(0, equals)] = text.substr(equals + 1);
  }
  return values;
}

}  // namespace

Message begin_message(const RecordingRequest& request) {
  const Target& target = request.target;
  Message message("begin");
  message.with("version", kLinkVersion)
      .with("target", static_cast<int>(target.kind))
      .with("root_pid", target.root_pid)
      .with("cgroup", target.cgroup)
      .with("root_start_ticks", target.root_start_ticks
                                    ? std::optional(std::to_string(*target.root_start_ticks))
                                    : std::nullopt)
      .with("directory", target.directory)
      .with("name", target.labels.name)
      .with("rank", target.rank)
      .with("price", rate_text(target.rates.price_per_gpu_hour))
      .with("carbon", rate_text(target.rates.carbon_g_per_kwh))
      .with("hang_after_ms", target.hang_after_ms)
      .with("workload", target.rule_options.workload)
      .with("instrumented", target.is_instrumented ? 1 : 0)
      .with("stacks", request.reads_stacks ? 1 : 0)
      .with("storage", static_cast<int>(request.storage))
      .with("output", request.output)
      .with("interval_ms", request.interval_ms)
      .with("gpus", request.gpus)
      .with("keep_ms", request.keep_ms);
  for (const std::string& kind : target.rule_options.ignored) message.with("ignore", kind);
  for (const std::string& vendor : request.crashed_vendors) message.with("crashed", vendor);
  for (const auto& [name, value] : target.environment) {
    message.with("variable", fmt::format("{}={}", name, value));
  }
  for (const auto& [key, value] : target.labels.tags)
    message.with("tag", fmt::format("{}={}", key, value));
  // A message has to fit the socket's buffer, which a command line need not.
  size_t room = size_t{32} << 10;
  for (const std::string& argument : target.command) {
    const bool fits = argument.size() < room;
    message.with("word", fits ? argument : argument.substr(0, room) + "...");
    if (!fits) break;
    room -= std::min(room, argument.size() + sizeof "word=");
  }
  return message;
}

std::optional<RecordingRequest> read_begin(const Message& message) {
  if (message.verb() != "begin" || message.number<int>("version") != kLinkVersion)
    return std::nullopt;
  Target target{static_cast<Target::Kind>(message.number<int>("target").value_or(0)),
                message.number<int>("root_pid").value_or(0),
                message.texts("word"),
                {},
                message.text("cgroup").value_or(""),
                message.number<int>("rank"),
                {message.number<double>("price"), message.number<double>("carbon")},
                message.number<Millis>("hang_after_ms")};
  target.rule_options.workload = message.text("workload");
  for (const std::string& kind : message.texts("ignore")) target.rule_options.ignored.insert(kind);
  target.is_instrumented = message.number<int>("instrumented") == 1;
  target.environment = assignments_in(message, "variable");
  target.labels = {message.text("name").value_or(""), assignments_in(message, "tag")};
  target.directory = message.text("directory").value_or("");
  target.root_start_ticks = message.number<std::uint64_t>("root_start_ticks");
  return RecordingRequest{
      std::move(target), static_cast<Storage>(message.number<int>("storage").value_or(0)),
      message.text("output").value_or(""), message.number<Millis>("interval_ms"),
      message.text("gpus"), message.number<Millis>("keep_ms").value_or(0), message.texts("crashed"),
      // An older owner opens no process's memory for the recorder.
      message.number<int>("stacks") == 1};
}

Message finish_message(const JobOutcome& outcome) {
  return Message("finish")
      .with("exit_code", outcome.exit_code)
      .with("signal", outcome.signal)
      .with("cpu_ms", outcome.cpu_ms)
      .with("largest_rss_kib", outcome.largest_rss_kib)
      .with("owner_cpu_ms", outcome.owner_cpu_ms)
      .with("stop_signal", outcome.stop_signal)
      .with("error", outcome.error);
}

std::optional<JobOutcome> read_finish(const Message& message) {
  if (message.verb() != "finish") return std::nullopt;
  const auto amount = [&](std::string_view key) {
    return message.number<std::int64_t>(key).value_or(0);
  };
  return JobOutcome{{message.number<int>("exit_code"), message.number<int>("signal"),
                     amount("cpu_ms"), amount("largest_rss_kib")},
                    amount("owner_cpu_ms"),
                    message.number<int>("stop_signal"),
                    message.text("error").value_or("")};
}

Message warning_message(std::string_view text) { return Message("warn").with("text", text); }

}  // namespace gputape::link

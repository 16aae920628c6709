#include "link/protocol.hpp"

#include "base/text.hpp"

namespace gputape {
namespace {

constexpr size_t kBeginFields = 9;
constexpr size_t kFinishFields = 6;

template <class Number>
std::string field(const std::optional<Number>& number) {
  return number ? std::to_string(*number) : "";
}

}  // namespace

Message begin_message(const RecordingRequest& request) {
  Message message{std::string("begin ") + kLinkVersion,
                  std::to_string(static_cast<int>(request.subject)),
                  request.output,
                  field(request.interval_ms),
                  request.gpus.value_or(""),
                  request.driver_failure,
                  field(request.rank),
                  field(request.keep_ms),
                  request.is_scratch ? "scratch" : ""};
  // A message has to fit the socket's buffer, which a command line need not.
  size_t room = size_t{32} << 10;
  for (const std::string& argument : request.command) {
    if (argument.size() >= room) {
      message.push_back(argument.substr(0, room) + "...");
      break;
    }
    message.push_back(argument);
    room -= argument.size() + 1;
  }
  return message;
}

std::optional<RecordingRequest> read_begin(const Message& message) {
  if (message.size() < kBeginFields || message[0] != std::string("begin ") + kLinkVersion)
    return std::nullopt;
  return RecordingRequest{static_cast<Subject>(parse_number<int>(message[1]).value_or(0)),
                          message[2],
                          parse_number<Millis>(message[3]),
                          message[4].empty() ? std::nullopt : std::optional(message[4]),
                          message[5],
                          {message.begin() + kBeginFields, message.end()},
                          parse_number<int>(message[6]),
                          parse_number<Millis>(message[7]),
                          !message[8].empty()};
}

Message finish_message(const JobOutcome& outcome) {
  return {"finish",
          field(outcome.exit_code),
          field(outcome.signal),
          std::to_string(outcome.cpu_ms),
          std::to_string(outcome.largest_rss_kib),
          std::to_string(outcome.owner_cpu_ms),
          field(outcome.stop_signal)};
}

std::optional<JobOutcome> read_finish(const Message& message) {
  if (message.size() < kFinishFields || message[0] != "finish") return std::nullopt;
  const auto amount = [&](size_t i) { return parse_number<std::int64_t>(message[i]).value_or(0); };
  JobOutcome outcome{
      {parse_number<int>(message[1]), parse_number<int>(message[2]), amount(3), amount(4)},
      amount(5)};
  // An older library does not send it.
  if (message.size() > kFinishFields) outcome.stop_signal = parse_number<int>(message[6]);
  return outcome;
}

}  // namespace gputape

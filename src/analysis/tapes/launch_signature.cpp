#include "analysis/tapes/launch_signature.hpp"

#include <algorithm>
#include <tuple>

#include "base/text.hpp"

namespace gputape::analysis {
namespace {

bool means_this_host(const std::string& address) {
  return address == "localhost" || address.starts_with("127.") || address == "::1" ||
         address == "0.0.0.0";
}

bool is_numeric_address(const std::string& address) {
  return contains(address, ":") || address.find_first_not_of("0123456789.") == std::string::npos;
}

// Nothing if they cannot be compared, as a name and a number cannot.
std::optional<bool> meet_at_one_host(const LaunchSignature& a, const LaunchSignature& b) {
  if (!a.only_host.empty() && !b.only_host.empty()) return a.only_host == b.only_host;
  if (a.address.empty() || b.address.empty() ||
      is_numeric_address(a.address) != is_numeric_address(b.address)) {
    return std::nullopt;
  }
  // A name may come with or without its domain.
  return (a.address + ".").starts_with(b.address + ".") || b.address.starts_with(a.address + ".");
}

std::string last_part(const std::string& word) { return word.substr(word.rfind('/') + 1); }

std::string without_numbers(std::string word) {
  std::erase_if(word,
                [](char letter) { return letter == '.' || (letter >= '0' && letter <= '9'); });
  return word;
}

void describe_command(const std::vector<std::string>& command, LaunchSignature& signature) {
  if (command.empty()) return;
  // What comes before a script is its interpreter's or its launcher's.
  size_t script = 0;
  for (size_t i = 1; i < command.size() && script == 0 && !command[0].ends_with(".py"); ++i) {
    const bool is_module = command[i - 1] == "-m" && !command[i].starts_with("torch.distributed.");
    if (is_module || command[i].ends_with(".py")) script = i;
  }
  signature.program = last_part(command[script]);
  if (script == 0 && !signature.program.ends_with(".py"))
    signature.program = without_numbers(signature.program);
  for (size_t i = script + 1; i < command.size(); ++i)
    signature.arguments += without_numbers(last_part(command[i])) + " ";
}

}  // namespace

bool LaunchSignature::operator<(const LaunchSignature& other) const {
  const auto parts = [](const LaunchSignature& of) {
    return std::tie(of.address, of.only_host, of.port, of.program, of.arguments);
  };
  return parts(*this) < parts(other);
}

bool LaunchSignature::suits(const LaunchSignature& other) const {
  const auto differ = [](const std::string& a, const std::string& b) {
    return !a.empty() && !b.empty() && a != b;
  };
  if (differ(port, other.port) || differ(program, other.program)) return false;
  // Two jobs cannot meet at one port of one host, so then the ranks' arguments are their own
  // affair.
  return meet_at_one_host(*this, other).value_or(arguments == other.arguments);
}

LaunchSignature signature_of(const Job& job, const Placement& place, const std::string& host) {
  LaunchSignature signature;
  if (!place.is_one_of_several() || place.is_id_unique) return signature;
  signature.port = place.meeting_port;
  if (const std::string address = ascii_lower(place.meeting_host); !means_this_host(address)) {
    signature.address = address;
  } else if (place.node_count.value_or(1) <= 1) {
    signature.only_host = host;
  }
  if (!place.is_named) describe_command(job.command, signature);
  return signature;
}

}  // namespace gputape::analysis

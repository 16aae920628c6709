#include "analysis/likeness.hpp"

#include <algorithm>
#include <tuple>

#include "base/text.hpp"

namespace gputape {
namespace {

bool means_this_host(const std::string& address) {
  return address == "localhost" || address.starts_with("127.") || address == "::1" ||
         address == "0.0.0.0";
}

bool is_numeric_address(const std::string& address) {
  return contains(address, ":") || address.find_first_not_of("0123456789.") == std::string::npos;
}

// Nothing if they cannot be compared, as a name and a number cannot.
std::optional<bool> meet_at_one_host(const Likeness& a, const Likeness& b) {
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

void describe_command(const std::vector<std::string>& command, Likeness& likeness) {
  if (command.empty()) return;
  // What comes before a script is its interpreter's or its launcher's.
  size_t script = 0;
  for (size_t i = 1; i < command.size() && script == 0 && !command[0].ends_with(".py"); ++i) {
    const bool is_module = command[i - 1] == "-m" && !command[i].starts_with("torch.distributed.");
    if (is_module || command[i].ends_with(".py")) script = i;
  }
  likeness.program = last_part(command[script]);
  if (script == 0 && !likeness.program.ends_with(".py"))
    likeness.program = without_numbers(likeness.program);
  for (size_t i = script + 1; i < command.size(); ++i)
    likeness.arguments += without_numbers(last_part(command[i])) + " ";
}

}  // namespace

bool Likeness::operator<(const Likeness& other) const {
  const auto parts = [](const Likeness& of) {
    return std::tie(of.address, of.only_host, of.port, of.program, of.arguments);
  };
  return parts(*this) < parts(other);
}

bool Likeness::suits(const Likeness& other) const {
  const auto differ = [](const std::string& a, const std::string& b) {
    return !a.empty() && !b.empty() && a != b;
  };
  if (differ(port, other.port) || differ(program, other.program)) return false;
  // Two jobs cannot meet at one port of one host, so then the ranks' arguments are their own
  // affair.
  return meet_at_one_host(*this, other).value_or(arguments == other.arguments);
}

Likeness likeness_of(const Job& job, const Placement& place, const std::string& host) {
  Likeness likeness;
  if (!place.is_one_of_several() || place.is_id_unique) return likeness;
  likeness.port = place.meeting_port;
  if (const std::string address = ascii_lower(place.meeting_host); !means_this_host(address)) {
    likeness.address = address;
  } else if (place.node_count.value_or(1) <= 1) {
    likeness.only_host = host;
  }
  if (!place.is_named) describe_command(job.command, likeness);
  return likeness;
}

}  // namespace gputape

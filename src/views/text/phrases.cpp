#include "views/text/phrases.hpp"

#include <set>

#include "base/text.hpp"

namespace gputape::views {
namespace {

std::string printable_lines(std::string_view text, TitleLines lines) {
  std::string shown;
  for (size_t at = 0; (at = text.find_first_of("\n\t")) != std::string_view::npos;
       text.remove_prefix(at + 1)) {
    const std::string_view spelling = text[at] == '\n' ? "\\n" : "\\t";
    shown += printable(text.substr(0, at));
    shown += lines == TitleLines::many ? text.substr(at, 1) : spelling;
  }
  return shown + printable(text);
}

// The command of a notebook's kernel says nothing of what it runs.
std::string job_title(const Job& job, TitleLines lines) {
  const auto runs_kernel = [](const std::string& option, const std::string& module) {
    return option == "-m" && (module == "ipykernel" || module.ends_with("kernel_launcher"));
  };
  if (std::adjacent_find(job.command.begin(), job.command.end(), runs_kernel) == job.command.end())
    return printable_lines(short_command(job.command), lines);
  const auto session = job.environment.find("JPY_SESSION_NAME");
  if (session == job.environment.end() || !session->second.ends_with(".ipynb")) return "a notebook";
  return printable(session->second.substr(session->second.rfind('/') + 1));
}

}  // namespace

std::string title_of(const analysis::Summary& summary, TitleLines lines) {
  if (summary.jobs.empty()) {
    return summary.tapes.size() == 1 ? printable(summary.tapes.front())
                                     : counted(summary.tapes.size(), "tape");
  }
  const Job& job = analysis::outer_job(summary).job;
  std::set<std::optional<int>> ranks;
  bool is_one_command = true;
  for (const analysis::JobSummary& of : summary.jobs) {
    ranks.insert(of.job.rank);
    is_one_command &= of.is_nested || of.job.command == job.command;
  }
  // Launchers that are started on each node differ in a number.
  if (!is_one_command && summary.run.count == 1 && ranks == decltype(ranks){std::nullopt})
    is_one_command = true;
  // Spawned ranks each have a command of their own.
  if (!is_one_command && ranks.size() == summary.jobs.size() && !ranks.contains(std::nullopt)) {
    return counted(ranks.size(), "rank");
  }
  return is_one_command ? job_title(job, lines)
                        : counted(summary.jobs.size(), "different job") + ", added together";
}

std::string user_of(const analysis::ProcessUse& use) {
  return use.info.uid == kUnknownUser ? "?" : printable(use.info.user_label());
}

std::string command_of(const analysis::ProcessUse& use, size_t columns) {
  // Each word takes two columns or more, so the rest cannot show.
  const std::span<const std::string> all = use.info.command;
  const auto first = all.first(std::min(all.size(), columns / 2 + 2));
  std::vector<std::string> words(first.begin(), first.end());
  if (words.empty()) words = {use.process.name.empty() ? "?" : use.process.name};
  const auto spelt = [&] {
    return printable_lines(words.size() == 1 ? words.front() : shell_words(words), TitleLines::one);
  };
  std::string text = spelt();
  for (std::string& word : words) {
    if (!word.starts_with('/') || word.ends_with('/') || contains(word, " ")) continue;
    if (display_width(text) <= columns) break;
    word.erase(0, word.rfind('/') + 1);
    text = spelt();
  }
  return fit_width(text, columns);
}

std::string first_few(std::vector<std::string> names, size_t most) {
  if (names.size() <= most) return join(names, ", ");
  const size_t more = names.size() - most;
  names.resize(most);
  return join(names, ", ") + " and " + std::to_string(more) + " more";
}

std::string_view power_scope(const DeviceInfo& device) {
  return device.power_includes_cpu ? "the whole chip's, with its CPU"
         : device.mig_index        ? "the whole card's"
                                   : "";
}

std::string PowerScopes::text() const {
  if (labels_.size() == 1) return std::string(labels_.begin()->first);
  std::vector<std::string> parts;
  for (const auto& [scope, labels] : labels_) {
    if (!scope.empty())
      parts.push_back("on GPU " + first_few(labels, 2) + " " + std::string(scope));
  }
  return join(parts, "; ");
}

std::string short_name(const DeviceInfo& device) {
  std::string_view name = device.name;
  for (const std::string_view brand : {"NVIDIA ", "GeForce ", "Tesla ", "AMD ", "Instinct "}) {
    if (name.starts_with(brand)) name.remove_prefix(brand.size());
  }
  if (name.starts_with("Radeon RX ")) name.remove_prefix(name.find("RX"));
  return printable(name);
}

}  // namespace gputape::views

// Shell completion. The scripts only ask the executable, so they hold across its versions.

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/command_table.hpp"
#include "cli/commands/commands.hpp"
#include "os/files/output_file.hpp"

namespace gputape::cli {
namespace {

constexpr std::string_view kBashScript = R"(_gputape() {
  local word=${COMP_WORDS[COMP_CWORD]} reply
  mapfile -t reply < <(command gputape --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
  COMPREPLY=("${reply[@]:1}")
  case ${reply[0]-} in
    programs) compopt -o filenames; mapfile -t COMPREPLY < <(compgen -c -- "$word") ;;
    files) compopt -o default ;;
  esac
}
complete -F _gputape gputape
)";

constexpr std::string_view kZshScript = R"script(_gputape() {
  local -a reply
  reply=(${(f)"$(command gputape --complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  case $reply[1] in
    programs) _command_names -e ;;
    files) _files ;;
    words) compadd -- $reply[2,-1] ;;
  esac
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
compdef _gputape gputape
)script";

constexpr std::string_view kFishScript = R"(function __gputape_complete
    set -l word (commandline -ct)
    set -l before (commandline -opc)
    set -e before[1]
    set -l reply (command gputape --complete $before "$word" 2>/dev/null)
    switch "$reply[1]"
        case programs
            __fish_complete_command
        case files
            __fish_complete_path "$word"
        case words
            printf '%s\n' $reply[2..]
    end
end
complete -c gputape -f -a '(__gputape_complete)'
)";

std::string words_reply(const std::vector<std::string>& words, std::string_view begun) {
  std::string reply = "words\n";
  for (const std::string& word : words) {
    if (word.starts_with(begun)) reply += word + "\n";
  }
  return reply;
}

Help help_of(const Command& command) {
  std::string option = "--help";
  char* argument = option.data();
  try {
    command.perform({&argument, 1});
  } catch (const Help& help) {
    return help;
  }
  return {};
}

std::string reply_within(const Command& command, Arguments before, std::string_view begun) {
  const Help help = help_of(command);
  const bool is_wrapper = command.perform == run;
  std::string placeholder;
  bool are_options_over = false;
  for (const std::string_view word : before) {
    if (!std::exchange(placeholder, "").empty()) continue;
    if (is_wrapper && (are_options_over || !word.starts_with('-'))) return "files\n";
    are_options_over |= word == "--";
    const auto option = help.placeholders.find(std::string(word));
    if (!are_options_over && option != help.placeholders.end()) placeholder = option->second;
  }
  if (!placeholder.empty())
    return placeholder == "FILE" || placeholder == "TAPE" ? "files\n" : "words\n";
  const bool wants_option = begun.starts_with('-') || (!is_wrapper && !help.operands);
  if (wants_option && !are_options_over) {
    std::vector<std::string> names{"--help"};
    for (const auto& [name, unused] : help.placeholders) names.push_back(name);
    return words_reply(names, begun);
  }
  if (is_wrapper) return "programs\n";
  const std::string usual = words_reply(help.operands.value_or(std::vector<std::string>()), begun);
  return usual == "words\n" ? "files\n" : usual;
}

}  // namespace

int complete(Arguments words) {
  if (words.empty()) return 2;
  if (words.size() == 1) {
    std::vector<std::string> names{"--help", "--version"};
    for (const Command& command : commands()) names.emplace_back(command.name);
    os::write_output("-", words_reply(names, words.back()));
  } else if (const Command* command = command_named(words.front())) {
    os::write_output("-", reply_within(*command, words.subspan(1, words.size() - 2), words.back()));
  }
  return 0;
}

int completion(Arguments arguments) {
  Options options("completion SHELL",
                  "Print the script that completes gputape's commands and options. SHELL is bash, "
                  "zsh or fish. Source it in that shell's start-up file.");
  std::vector<std::string> shells;
  options.operands(shells, {"bash", "fish", "zsh"});
  options.parse(arguments);
  const std::string shell = join(shells, " ");
  if (shell != "bash" && shell != "zsh" && shell != "fish")
    throw UsageError("name one of the shells bash, zsh and fish");
  os::write_output("-", shell == "bash" ? kBashScript : shell == "zsh" ? kZshScript : kFishScript);
  return 0;
}

}  // namespace gputape::cli

#include "cli/options/options.hpp"

#include <CLI/CLI.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "sources/selection.hpp"
#include "views/text/terminal.hpp"

namespace gputape::cli {
namespace {

constexpr size_t kHelpColumns = 80;
constexpr size_t kHelpIndent = 26;

}  // namespace

struct Options::Parser {
  CLI::App app;
  Help help;
  std::vector<std::string>* operands = nullptr;

  void describe(const std::string& names, const std::string& placeholder, const std::string& text) {
    const auto spellings = split(names, ',');
    std::string line = "  " + join({spellings.begin(), spellings.end()}, ", ") + " " + placeholder;
    line.resize(std::max(line.size() + 1, kHelpIndent), ' ');
    help.text += views::wrap(line + text, kHelpColumns, kHelpIndent) + "\n";
    for (const std::string_view name : spellings) help.placeholders.emplace(name, placeholder);
  }
};

Options::Options(const std::string& usage, const std::string& description)
    : parser_(std::make_unique<Parser>()) {
  parser_->app.allow_extras();
  parser_->app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  parser_->help.text =
      "Usage: gputape " + usage + "\n\n" + views::wrap(description, kHelpColumns, 0) + "\n\n";
}

Options::~Options() = default;

void Options::flag(const std::string& names, bool& target, const std::string& help) {
  parser_->app.add_flag(names, target);
  parser_->describe(names, "", help);
}

void Options::value(const std::string& names, const std::string& placeholder,
                    std::optional<std::string>& target, const std::string& help) {
  const auto take = [names, placeholder, &target](const std::string& text) {
    const bool is_option = text.size() > 1 && text[0] == '-' && (text[1] < '0' || text[1] > '9');
    if (text.empty() || is_option) {
      throw UsageError(std::string(split(names, ',').back()) + " needs a " + placeholder +
                       " after it, not \"" + text + "\"");
    }
    target = text;
  };
  parser_->app.add_option_function<std::string>(names, take)->type_name(placeholder);
  parser_->describe(names, placeholder, help);
}

void Options::duration(const std::string& names, std::optional<Millis>& target,
                       const std::string& help) {
  const auto take = [names, &target](const std::string& text) {
    target = parse_duration(text);
    if (target) return;
    throw UsageError(std::string(split(names, ',').back()) +
                     " takes a length of time such as 100ms, 30s or 1h30m, not \"" + text + "\"");
  };
  parser_->app.add_option_function<std::string>(names, take)->type_name("TIME");
  parser_->describe(names, "TIME", help);
}

void Options::number(const std::string& names, std::optional<double>& target,
                     const std::string& help) {
  each(names, "NUMBER", help, [names, &target](const std::string& text) {
    constexpr double kLargest = 1e12;
    target = parse_amount(text, "");
    if (!target || *target > kLargest)
      throw UsageError(names + " takes a plain number from 0 up, such as 2.5, not \"" + text +
                       "\"");
  });
}

void Options::each(const std::string& names, const std::string& placeholder,
                   const std::string& help, const std::function<void(const std::string&)>& take) {
  parser_->app.add_option_function<std::string>(names, take)
      ->type_name(placeholder)
      ->trigger_on_parse();
  parser_->describe(names, placeholder, help);
}

void Options::operands(std::vector<std::string>& target, std::vector<std::string> usual) {
  parser_->operands = &target;
  parser_->help.operands = std::move(usual);
}

void Options::parse(Arguments arguments) {
  const auto end = std::find(arguments.begin(), arguments.end(), std::string_view("--"));
  std::vector<std::string> reversed(std::make_reverse_iterator(end), arguments.rend());
  try {
    parser_->app.parse(reversed);
  } catch (const CLI::CallForHelp&) {
    if (!parser_->help.placeholders.empty()) parser_->help.text += '\n';
    throw Help(parser_->help);
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  std::vector<std::string> rest = parser_->app.remaining();
  for (const std::string& word : rest) {
    if (word.size() > 1 && word.starts_with('-')) throw UsageError("unknown option " + word);
  }
  if (end != arguments.end()) rest.insert(rest.end(), end + 1, arguments.end());
  if (parser_->operands != nullptr) {
    *parser_->operands = std::move(rest);
  } else if (!rest.empty()) {
    throw UsageError("unexpected argument \"" + rest.front() + "\"");
  }
}

size_t Options::find_command(Arguments arguments) const {
  const auto takes_value = [&](const std::string& name) {
    const CLI::Option* option = parser_->app.get_option_no_throw(name);
    return option != nullptr && option->get_items_expected_min() > 0;
  };
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string word = arguments[i];
    if (word == "--") return i + 1;
    if (word.size() < 2 || word[0] != '-') return i;
    if (word[1] == '-') {
      i += takes_value(word) ? 1 : 0;
      continue;
    }
    // In "-qo FILE" the value is the next word; in "-i1s" it is the rest of this one.
    size_t letter = 1;
    while (letter < word.size() && !takes_value({'-', word[letter]})) ++letter;
    i += letter + 1 == word.size() ? 1 : 0;
  }
  return arguments.size();
}

void add_interval_option(Options& options, std::optional<Millis>& target) {
  options.duration("-i,--interval", target,
                   "time between readings (default: 100ms, or longer if the driver is slow)");
}

void check_interval_option(std::optional<Millis> interval_ms) {
  if (interval_ms && (*interval_ms < 1 || *interval_ms > 3'600'000)) {
    throw UsageError("--interval must be from 1ms to 1h");
  }
}

void add_gpus_option(Options& options, std::optional<std::string>& target) {
  options.value(
      "--gpus", "LIST", target,
      "which GPUs: indices as `gputape status` shows them, UUID prefixes, \"nvidia\", \"amd\" or "
      "\"all\" (default: those that CUDA_VISIBLE_DEVICES or its AMD equivalents select)");
}

void check_gpus_option(const std::optional<std::string>& list) {
  if (!list || sources::is_gpu_list(*list)) return;
  throw UsageError("--gpus takes a list such as 0,2 or amd1 or GPU-8f6b or all, not \"" + *list +
                   "\"");
}

}  // namespace gputape::cli

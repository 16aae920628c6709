#pragma once

// Command lines. Only options.cpp includes CLI11, which is slow to compile.

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/time.hpp"

namespace gputape::cli {

// What follows the command's name, viewed in the process's own argv.
using Arguments = std::span<char*>;

// Thrown for --help, which ends a command before it has done anything.
struct Help : std::exception {
  std::string text;
  std::map<std::string, std::string> placeholders;   // by option; empty for a flag
  std::optional<std::vector<std::string>> operands;  // the usual ones; nothing if it takes none
};

class Options {
 public:
  Options(const std::string& usage, const std::string& description);
  ~Options();

  // `names` is like "-o,--output".
  void flag(const std::string& names, bool& target, const std::string& help);
  void value(const std::string& names, const std::string& placeholder,
             std::optional<std::string>& target, const std::string& help);
  void duration(const std::string& names, std::optional<Millis>& target, const std::string& help);
  void number(const std::string& names, std::optional<double>& target, const std::string& help);
  // For an option that may be repeated.
  void each(const std::string& names, const std::string& placeholder, const std::string& help,
            const std::function<void(const std::string&)>& take);
  void operands(std::vector<std::string>& target, std::vector<std::string> usual = {});

  // Throws UsageError or Help.
  void parse(Arguments arguments);

  // Where a command that follows the options begins.
  size_t find_command(Arguments arguments) const;

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

// --interval, as the commands that record have it.
void add_interval_option(Options& options, std::optional<Millis>& target);
void check_interval_option(std::optional<Millis> interval_ms);

// --gpus, checked for its form.
void add_gpus_option(Options& options, std::optional<std::string>& target);
void check_gpus_option(const std::optional<std::string>& list);

}  // namespace gputape::cli

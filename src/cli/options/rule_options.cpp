#include "cli/options/rule_options.hpp"

#include <fmt/format.h>

#include "analysis/diagnosis/rules/table.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace gputape::cli {

void add_rule_options(Options& options, RuleOptions& target) {
  options.each("--workload", "KIND",
               "training or serving; a server's idle time counts as spare capacity (default: "
               "guessed from the command)",
               [&target](const std::string& word) {
                 if (word != kTraining && word != kServing)
                   throw UsageError("--workload takes training or serving, not \"" + word + "\"");
                 target.workload = word;
               });
  options.each("--ignore", "KIND,...", "give no finding or warning of these kinds",
               [&target](const std::string& list) {
                 const std::vector<std::string> kinds = analysis::finding_kinds();
                 for (const std::string_view word : split(list, ',')) {
                   if (std::find(kinds.begin(), kinds.end(), trim(word)) == kinds.end()) {
                     throw UsageError(fmt::format("--ignore takes {}, not \"{}\"",
                                                  join(kinds, ", "), trim(word)));
                   }
                   target.ignored.emplace(trim(word));
                 }
               });
}

}  // namespace gputape::cli

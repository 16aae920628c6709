#pragma once

// Names that several views share. All are safe to print.

#include "analysis/series/process_history.hpp"
#include "analysis/summary/summary.hpp"

namespace gputape::views {

// On one line, a command's line breaks and tabs are spelt as \n and \t.
enum class TitleLines : std::uint8_t { one, many };

// The job's command, or else what was read.
std::string title_of(const analysis::Summary& summary, TitleLines lines = TitleLines::one);

// Whose power and energy a GPU reads, unless they are just its own.
std::string_view power_scope(const DeviceInfo& device);

// The same of several. It names them unless all are alike, and is empty if all read their own.
class PowerScopes {
 public:
  void add(const std::string& label, const DeviceInfo& device) {
    labels_[power_scope(device)].push_back(label);
  }
  std::string text() const;

 private:
  std::map<std::string_view, std::vector<std::string>> labels_;
};

// "H100 80GB HBM3" for "NVIDIA H100 80GB HBM3".
std::string short_name(const DeviceInfo& device);

// "?" if unknown.
std::string user_of(const analysis::ProcessUse& use);

// Or else its name. Where the room is short, its paths lose their folders.
std::string command_of(const analysis::ProcessUse& use, size_t columns);

// "a, b and 7 more"
std::string first_few(std::vector<std::string> names, size_t most);

}  // namespace gputape::views

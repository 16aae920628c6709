#pragma once

#include "analysis/summary/summary.hpp"
#include "views/text/terminal.hpp"

namespace gputape::views {

// What `gputape doctor` found out.
struct Checkup {
  struct Item {
    std::string key;
    std::string label;
    std::string text;
    bool is_shown = true;  // the JSON has it in any case
  };

  std::vector<Item> machine;
  analysis::Summary own;                 // a short recording of every GPU
  std::optional<analysis::Summary> smi;  // nvidia-smi's answer, asked meanwhile
};

std::string doctor_text(const Checkup& checkup, const TextStyle& style);
std::string doctor_json(const Checkup& checkup);

}  // namespace gputape::views

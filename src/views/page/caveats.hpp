#pragma once

#include "analysis/summary/summary.hpp"

namespace gputape::views {

// What a notebook says beside a summary's tables, in the words of the page and the terminal.
// `facts` are pairs of a label and a text. `unsure` has, for each GPU that gets a row, the names of
// its figures that cannot be trusted. Private to a release.
std::string caveats_json(const analysis::Summary& summary);

}  // namespace gputape::views

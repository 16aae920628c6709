#pragma once

// The tables that `nvidia-smi dmon` and `dcgmi dmon` print.

#include "importers/formats/columns.hpp"

namespace gputape::importers {

// Takes a line from its "#" on. Nothing if it is no such header; pmon's has no metrics.
std::optional<Layout> parse_monitor_header(std::string_view line);

// Leaves no cells of a header's second line, which has the units. Returns false if the line does
// not say which GPU it is of.
bool split_monitor_row(const Layout& layout, std::string_view line,
                       std::vector<std::string_view>& cells);

// Whether an index is dcgmi's name for a part of a GPU under MIG: "GPU-I 2".
inline bool is_dcgmi_instance(std::string_view index) { return index.starts_with("GPU-"); }

}  // namespace gputape::importers

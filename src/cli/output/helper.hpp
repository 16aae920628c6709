#pragma once

// The Python programs for formats that belong to Python's libraries. Failures throw Error.

#include "os/files/output_file.hpp"
#include "views/export/exported.hpp"

namespace gputape::cli {

inline constexpr const char* kPlotHelper = "gputape-plot";
inline constexpr const char* kTableHelper = "gputape-table";

// Beside this executable, or on PATH.
std::filesystem::path find_helper(const std::string& name);

// Whether an output is written in place, as standard output, a pipe or a device is.
bool is_stream(const std::string& path);

// Has the table helper turn what `produce` writes into a file of that kind, at `path`.
void write_through_table_helper(const std::string& kind, const std::string& path,
                                const std::function<void(const views::TextSink&)>& produce);

}  // namespace gputape::cli

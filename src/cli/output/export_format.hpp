#pragma once

// What `export` can write, and how the command line chooses.

#include "views/export/exported.hpp"

namespace gputape::cli {

struct ExportFormat {
  std::string_view name;    // for --format
  std::string_view layout;  // empty for gputape's own
  bool is_binary;
  void (*write)(analysis::TapeSet& tapes, const std::string& path,
                const analysis::OnProgress& on_progress);
};

// By `name`, else by the ending of `path`. Throws UsageError.
const ExportFormat& choose_export_format(const std::string& path,
                                         const std::optional<std::string>& name,
                                         const std::optional<std::string>& layout);

// What the format writes besides `path`.
std::vector<std::string> files_beside_export(const ExportFormat& format, const std::string& path);

}  // namespace gputape::cli

#pragma once

// What `export` can write, and how the command line chooses.

#include "cli/output/output_kind.hpp"
#include "views/export/exported.hpp"

namespace gputape::cli {

struct ExportFormat {
  std::string_view name;    // for --format
  std::string_view layout;  // empty for gputape's own
  OutputKind kind;
  bool is_binary;
  void (*write)(analysis::TapeSet& tapes, TimeRange range, const std::string& path,
                const analysis::OnProgress& on_progress);
};

// By `name`, else by the ending of `path`. Throws UsageError.
const ExportFormat& choose_export_format(const std::string& path,
                                         const std::optional<std::string>& name,
                                         const std::optional<std::string>& layout);

// Throws UsageError if it may not replace `path`, or a file that it writes beside that.
void check_export_files(const ExportFormat& format, const std::string& path,
                        const std::vector<std::string>& inputs);

}  // namespace gputape::cli

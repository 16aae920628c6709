#pragma once

// Recognises what cannot be imported, in order to say what it is and what to do instead.

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace gputape::importers {

// Throws LogError if a file's first bytes are those of an archive, a workbook or a like container.
void refuse_if_packed(std::string_view first_bytes, bool were_in_gzip);

// Whether a line is what nvidia-smi prints in the place of a row that it cannot give.
bool is_error_of_one_gpu(std::string_view line);

// Throws LogError if a log opens as a JSON document does.
void refuse_if_json(std::string_view first_line);

// Throws LogError if these opening lines are from a tool whose output gputape does not read.
void refuse_if_of_other_tool(std::span<const std::string_view> lines);

// Throws LogError for these opening lines, in which there is no header, and no row of as many
// columns as were stated.
[[noreturn]] void refuse_headerless(std::span<const std::string_view> lines,
                                    std::optional<size_t> stated_columns);

}  // namespace gputape::importers

#pragma once

// What gputape writes, known by its content, so that an output replaces only an earlier one.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gputape::cli {

enum class OutputKind : std::uint8_t {
  json,
  csv,
  json_lines,
  parquet,
  hdf5,
  trace,
  page,
  chart,
  memory_log,
  memory_maxima,
  list_json,  // of `runs` or `usage`
  list_csv,
};

// An option that names a file to write.
struct OutputOption {
  std::string_view name;
  OutputKind kind;
  // What the command does with its operands, "read" or "run". Empty if the file cannot have been
  // meant as one.
  std::string_view operand_use = {};
};

// Throws UsageError if the file is one of `inputs`, or holds anything but an output of that kind.
void check_replaceable(const OutputOption& option, const std::string& path,
                       const std::vector<std::string>& inputs = {});

}  // namespace gputape::cli

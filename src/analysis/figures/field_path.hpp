#pragma once

#include "analysis/figures/field.hpp"

namespace gputape::analysis {

// Where a name such as steps.duration_ms.p95 leads.
struct FieldPath {
  Field field;  // with the basis, method and direction that it has from the fields above it
  std::optional<size_t> gpu;
  std::optional<std::string> absence;  // if this summary has nothing there: why, or empty
};

// Throws UsageError, with the names that there are, if no summary has a number of that name.
FieldPath follow(Field summary, std::string_view name);

}  // namespace gputape::analysis

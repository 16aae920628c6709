#pragma once

#include "analysis/tapes/tape_set.hpp"

namespace gputape::cli {

bool is_tracker(std::string_view format);

// Has the tracker's own client make a run of that range, and says where. `place` is a folder for
// TensorBoard, a tracking URI for MLflow and a project for W&B. Throws Error.
void export_to_tracker(const std::string& tracker, const std::optional<std::string>& place,
                       analysis::TapeSet& tapes, TimeRange range);

}  // namespace gputape::cli

#pragma once

// Headers that people write themselves, such as "time,gpu_id,GPU Utilization (%),temp_C".

#include <utility>

#include "importers/formats/columns.hpp"

namespace gputape::importers {

// Adds to a layout those of its unread columns whose names are plain, and marks the ambiguous.
// Returns whether the names could hardly be anything but a GPU log's header.
bool add_own_columns(Layout& layout);

// Whether a name alone would be read as a time, a label or a reading.
bool is_plain_name(std::string_view name);

// What a cell under a name such as "gpu" or "device" holds: "0", "cuda:0", a UUID or a model.
std::pair<Label, std::string_view> own_gpu_label(std::string_view cell);

}  // namespace gputape::importers

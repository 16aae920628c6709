#pragma once

#include <span>

#include "model/note.hpp"
#include "model/samples.hpp"

namespace gputape::recorder {

inline bool is_span_edge(const Mark& mark) {
  return mark.kind == MarkKind::span_begin || mark.kind == MarkKind::span_end;
}

// Spans are measured in whole milliseconds, so a count between two edges needs one to itself. This
// puts the later edge off until then, where the spans are long enough for that not to matter.
// `notes` are those that came with the marks.
void part_span_edges(std::vector<Mark>& marks, std::span<Note> notes);

}  // namespace gputape::recorder

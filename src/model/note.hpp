#pragma once

#include <cstdint>
#include <string>

#include "client/note.hpp"

namespace gputape::inline model {

using client::NoteKind;

struct Note {
  std::int64_t time_us = 0;
  std::uint32_t pid = 0;
  NoteKind kind{};
  double value = 0;
  std::string text;
  size_t marks_before = 0;  // in the batch that comes with it, since times can be equal
};

}  // namespace gputape::inline model

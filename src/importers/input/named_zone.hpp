#pragma once

// Only executables can use this, as distributions' Abseil archives fit no shared library.

#include <string>

#include "importers/input/time_zone.hpp"

namespace gputape::importers {

// "Europe/Berlin", "UTC" or "+02:00". Throws UsageError if it is unknown.
ZoneOffsets named_zone(const std::string& name);

}  // namespace gputape::importers

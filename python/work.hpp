#pragma once

#include <nanobind/nanobind.h>

namespace gputape {

// count(), and the means and rates that the callbacks log.
void bind_work(nanobind::module_& module);

}  // namespace gputape

#pragma once

// The frames and calls that show what a host is doing.

#include "analysis/stacks/code_files.hpp"
#include "analysis/summary/code.hpp"

namespace gputape::analysis {

// Of a library's frame and all that it calls. Nothing if that could be anything.
std::optional<Activity> activity_in(const CodeFile& file, std::string_view function);

// Of the innermost frame: whether the thread waits there, and for what. `caller` may be blank.
std::optional<Activity> wait_in(const CodeFile& file, std::string_view function,
                                std::string_view call, const CodeFile& caller);

// What a function of the user's own is for, by its name, if it is seen to block.
std::optional<Activity> purpose_of(std::string_view function);

// Whether that call waits for the GPU only if its tensor is there, and else works on the CPU.
bool copies(std::string_view call);

// Whether a built-in, or an innermost frame at that call, cannot be waiting for a GPU.
bool only_computes(std::string_view call);
bool only_computes(const CodeFile& file, std::string_view function, std::string_view call);

bool is_comprehension(std::string_view function);

// Whether that library call, as a site names it, waits for another thread.
bool waits_for_thread(std::string_view call);

}  // namespace gputape::analysis

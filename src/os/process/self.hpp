#pragma once

// This process.

#include <sys/types.h>

#include <filesystem>

namespace gputape::os {

pid_t own_pid();
std::filesystem::path own_executable();

// As `ps` shows it.
void name_process(const char* name);

// Without unwinding, as other threads may be stuck.
[[noreturn]] void exit_now(int code);

// Has it killed when the thread that started it ends.
void end_with_parent();

void forbid_core_files();

// An arena for each thread would reserve 64 MiB of a limited address space (ulimit -v).
void use_one_heap();

size_t open_file_limit();

// A cluster's job leaves more tapes than the usual limit on open files.
void raise_open_file_limit();

void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

}  // namespace gputape::os

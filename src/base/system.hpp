#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace gputape {

std::optional<std::string> environment_value(const char* name);
std::string host_name();
std::filesystem::path own_executable();

// The first executable file of that name on PATH.
std::optional<std::filesystem::path> find_on_path(const std::string& name);

// A cluster's job leaves more tapes than the usual limit on open files.
void raise_open_file_limit();

// CPU time used so far.
double process_cpu_s();
double thread_cpu_s();

std::string random_hex(size_t digits);

// One line on standard error, safe for a terminal whatever `text` holds.
void tell(const std::string& text);

// "SIGKILL"
std::string signal_name(int number);

}  // namespace gputape

#pragma once

#include <optional>
#include <string>

namespace gputape::os {

std::optional<std::string> environment_value(const char* name);

// With no value it is unset. Other threads may read the environment meanwhile, but not set it.
void set_environment_value(const char* name, const std::optional<std::string>& value);

std::string host_name();

}  // namespace gputape::os

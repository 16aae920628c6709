#pragma once

// What shows that a text is a secret. Settings must not pass for secrets, as they tell the runs of
// a sweep apart.

#include <string_view>

namespace gputape::sources {

// What the name of an option, a variable, a key or a header says of its value.
enum class Secrecy { none, possible, likely, one, several };

Secrecy secrecy_of(std::string_view name);

// Whether the value is to be hidden, under a name of that secrecy.
bool is_secret(Secrecy secrecy, std::string_view value);

// After an option, it shows that the option is a switch.
bool is_script(std::string_view word);

// As hf_... and sk-..., which need no name.
bool is_issued_token(std::string_view word);

}  // namespace gputape::sources

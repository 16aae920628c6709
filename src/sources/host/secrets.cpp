#include "sources/host/secrets.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gputape::sources {
namespace {

constexpr std::string_view kMask = "***";

// By whole words, so that --max-tokens, --tokenizer and --keyframes stay readable.
bool names_secret(std::string_view name) {
  std::string words = ascii_lower(name);
  std::replace_if(words.begin(), words.end(), [](char c) { return c < 'a' || c > 'z'; }, ' ');
  for (const std::string_view word : split(words, ' ')) {
    for (const std::string_view secret : {"token", "key", "password", "passwd", "passphrase",
                                          "secret", "credential", "credentials", "authorization"}) {
      if (word.ends_with(secret)) return true;
    }
  }
  return false;
}

std::string mask_url_password(std::string word) {
  const size_t scheme = word.find("://");
  if (scheme == std::string::npos) return word;
  const size_t user = scheme + 3;
  const size_t at = word.substr(0, word.find('/', user)).rfind('@');
  if (at == std::string::npos || at < user) return word;
  // A user name on its own is often a token.
  const size_t colon = word.find(':', user);
  const size_t begin = colon < at ? colon + 1 : user;
  return word.replace(begin, at - begin, kMask);
}

// `hide` says that this word is the value of the one before; it is set for the next.
std::string mask_word(std::string_view word, bool& hide) {
  const bool is_value = hide && !word.starts_with("--");
  hide = word == "Bearer";
  if (is_value && !hide) return std::string(kMask);
  for (size_t name = 0, equals = 0; (equals = word.find('=', name)) != std::string_view::npos;
       name = equals + 1) {
    if (names_secret(word.substr(name, equals - name))) {
      return mask_url_password(std::string(word.substr(0, equals + 1))).append(kMask);
    }
  }
  hide |=
      (word.starts_with('-') || word.ends_with(':')) && !contains(word, "=") && names_secret(word);
  return mask_url_password(std::string(word));
}

// An argument may be a whole script, as after `sh -c`.
std::string mask_script(std::string_view script) {
  std::string masked;
  bool hide = false;
  while (!script.empty()) {
    const std::string_view word = script.substr(0, script.find_first_of(" \t\n"));
    const std::string shown = word.empty() ? "" : mask_word(word, hide);
    masked += shown;
    size_t end = word.size();
    // A quoted secret runs on to its closing quote.
    if (const size_t quote = word.find_first_of("'\"");
        shown != word && quote != std::string_view::npos) {
      const size_t closing = script.find(word[quote], quote + 1);
      if (closing != std::string_view::npos) end = std::max(end, closing + 1);
    }
    masked += script.substr(end, 1);
    script.remove_prefix(std::min(script.size(), end + 1));
  }
  return masked;
}

}  // namespace

std::vector<std::string> mask_secrets(const std::vector<std::string>& command) {
  std::vector<std::string> masked;
  masked.reserve(command.size());
  bool hide = false;
  for (const std::string& argument : command) {
    const size_t blank = argument.find_first_of(" \t\n");
    const bool is_one_word = hide || blank == std::string::npos ||
                             (argument.starts_with('-') && argument.find('=') < blank);
    masked.push_back(is_one_word ? mask_word(argument, hide) : mask_script(argument));
  }
  return masked;
}

}  // namespace gputape::sources

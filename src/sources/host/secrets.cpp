#include "sources/host/secrets.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"
#include "sources/host/secret_signs.hpp"

namespace gputape::sources {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kMask = "***";
// NUL parts the arguments.
constexpr std::string_view kSpaces = " \t\r\n\0"sv;
constexpr std::string_view kNameLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";

// Words that a secret follows only in one program's command.
struct ProgramWord {
  std::string_view program;
  std::string_view word;
  Secrecy secrecy;
};

constexpr std::array<ProgramWord, 6> kProgramWords{{{"wandb", "login", Secrecy::several},
                                                    {"login", "-p", Secrecy::one},
                                                    {"sshpass", "-p", Secrecy::one},
                                                    {"curl", "-u", Secrecy::one},
                                                    {"mysql", "-p", Secrecy::one},
                                                    {"curl", "--user", Secrecy::one}}};

// Reads a command as one text, since an argument may be a whole script, JSON, a header or a URL.
class SecretMasker {
 public:
  explicit SecretMasker(std::string_view text, bool is_prose = false)
      : text_(text), is_prose_(is_prose) {}

  // What masked() has taken out.
  const std::vector<std::string_view>& hidden() const { return hidden_; }

  std::string masked() {
    for (size_t at = 0; at < text_.size(); at = std::max(at, copied_)) {
      const size_t end = past(at, kNameLetters);
      if (end > at) take_name(at, end);
      if (is_at(at, ";|\n") && (at == 0 || text_[at - 1] != '\\')) programs_.clear();
      at = std::max(end, at + 1);
    }
    return masked_.append(text_.substr(copied_));
  }

 private:
  bool is_at(size_t at, std::string_view letters) const {
    return at < text_.size() && letters.find(text_[at]) != std::string_view::npos;
  }
  size_t past(size_t at, std::string_view letters) const {
    return std::min(text_.find_first_not_of(letters, at), text_.size());
  }
  size_t until(size_t at, std::string_view letters) const {
    return std::min(text_.find_first_of(letters, at), text_.size());
  }
  std::string_view part(size_t begin, size_t end) const { return text_.substr(begin, end - begin); }
  bool begins_argument(size_t at) const { return at == 0 || text_[at - 1] == '\0'; }
  size_t end_of_argument(size_t at) const { return until(at, "\0"sv); }

  size_t past_spaces(size_t at) const {
    while (is_at(at, kSpaces) || (is_at(at, "\\") && is_at(at + 1, "\r\n"))) ++at;
    return at;
  }

  // Just past the quote that closes the one at `at`; just past that one if none does.
  size_t past_quoted(size_t at) const {
    const bool is_escaped = at > 0 && text_[at - 1] == '\\';
    for (size_t next = at + 1; next < text_.size() && text_[next] != '\0'; ++next) {
      if (text_[next] == text_[at]) return next + 1;
      if (text_[next] == '\\' && text_[at] == '"' && !is_escaped && is_at(next + 1, "\"\\")) ++next;
    }
    return at + 1;
  }

  // As a shell reads a word, less what closes the syntax around it.
  size_t end_of_word(size_t begin) const {
    size_t end = begin;
    size_t quoted_to = begin;
    while (end < text_.size() && !is_at(end, kSpaces)) {
      if (is_at(end, "'\"") && past_quoted(end) > end + 1) {
        end = quoted_to = past_quoted(end);
      } else {
        end += is_at(end, "\\") && is_at(end + 1, " ") ? 2U : 1U;
      }
    }
    while (end > quoted_to && is_at(end - 1, ";,)]}'\"")) --end;
    return end;
  }

  void hide(size_t begin, size_t end) {
    if (is_prose_ && end - begin > 2 && is_at(begin, "'\"") && text_[end - 1] == text_[begin]) {
      ++begin;
      --end;
    }
    masked_.append(part(copied_, begin)).append(kMask);
    hidden_.push_back(part(begin, end));
    copied_ = end;
  }

  void hide_if_secret(Secrecy secrecy, size_t begin, size_t end) {
    // As the names of a model's parameters are.
    const bool is_dotted = is_prose_ && begin < end && contains(part(begin, end), ".");
    if (is_dotted && secrecy == Secrecy::likely) secrecy = Secrecy::possible;
    if (begin < end && is_secret(secrecy, part(begin, end))) hide(begin, end);
  }

  // In a sentence, "key:" and "token:" take their sense from the word before, as in "API key:" and
  // "missing key:".
  Secrecy secrecy_at(size_t begin, size_t end) const {
    const std::string name = ascii_lower(part(begin, end));
    if (!is_prose_ || !is_at(end, ":") || !is_at(begin - 1, " ") ||
        (name != "key" && name != "token")) {
      return secrecy_of(part(begin, end));
    }
    const size_t before = begin < 2 ? 0 : text_.find_last_not_of(kNameLetters, begin - 2) + 1;
    return secrecy_of("a " + ascii_lower(part(before, end)));
  }

  void take_name(size_t begin, size_t end) {
    const std::string_view name = part(begin, end);
    if (is_issued_token(name)) return hide(begin, end);
    if (text_.substr(end).starts_with("://")) return take_url_user(end + 3);
    if (name == "Bearer" && is_at(end, kSpaces)) return take_operands(Secrecy::one, end);
    for (const ProgramWord& of : kProgramWords) {
      if (name == of.program) programs_.insert(name);
      if (name == of.word && is_at(end, kSpaces) && programs_.erase(of.program) > 0)
        return take_operands(of.secrecy, end);
      // A short option can have its value joined to it.
      if (of.word.size() == 2 && name.size() > 2 && name.starts_with(of.word) &&
          programs_.erase(of.program) > 0)
        return hide(begin + 2,
                    begins_argument(begin) ? end_of_argument(begin) : end_of_word(begin));
    }
    const Secrecy secrecy = secrecy_at(begin, end);
    if (secrecy == Secrecy::none) return;
    // As in "key": and ["KEY"] =
    const size_t closed = past(end, "\\'\"]");
    const size_t sign = past(closed, " \t");
    if (is_at(sign, "=:") && !is_at(sign + 1, text_.substr(sign, 1))) {
      take_assignment(secrecy, begin, sign, closed > end);
    } else if (name.starts_with('-')) {
      const size_t next = closed > end && is_at(closed, ",") ? closed + 1 : end;
      if (next > end || past_spaces(next) > next) take_operands(secrecy, next);
    } else if (secrecy >= Secrecy::one) {
      take_setter(begin, end, closed);
    }
  }

  // As in setdefault("KEY", "value") and `configure set key value`.
  void take_setter(size_t name, size_t end, size_t closed) {
    const std::string_view before = text_.substr(0, name);
    const size_t quote = past(closed + 1, " \\");
    if (closed > end && is_at(closed, ",") && is_at(quote, "'\"") &&
        past_quoted(quote) > quote + 1 && (before.ends_with("(\"") || before.ends_with("('"))) {
      hide_if_secret(Secrecy::one, quote + 1, past_quoted(quote) - 1);
    } else if ((before.ends_with(" set ") || before.ends_with("\0set\0"sv)) &&
               is_at(end, kSpaces)) {
      take_operands(Secrecy::one, end);
    }
  }

  void take_url_user(size_t user) {
    const size_t colon = until(user, ":");
    const size_t path = until(user, "/ \t\n\0"sv);
    size_t at = part(user, path).rfind('@');
    // What follows the colon is no port, but a password with a slash in it.
    if (at == std::string_view::npos && colon < path && past(colon + 1, "0123456789") < path)
      at = part(user, until(user, kSpaces)).find('@');
    if (at == std::string_view::npos) return;
    // A user name on its own is often a token.
    const bool has_name = colon < user + at && !is_issued_token(part(user, colon));
    hide(has_name ? colon + 1 : user, user + at);
  }

  // The word after an option, or for a list all up to the next option.
  void take_operands(Secrecy secrecy, size_t at) {
    const bool is_list = secrecy == Secrecy::several;
    // `wandb login` takes options before its key.
    const bool passes_options = text_.substr(0, at).ends_with("login");
    do {
      const size_t begin = past_spaces(at);
      at = begins_argument(begin) ? end_of_argument(begin) : end_of_word(begin);
      const std::string_view word = part(begin, at);
      if (passes_options && (word.starts_with("--") || contains(word, "://"))) {
        if (const size_t scheme = word.find("://"); scheme != std::string_view::npos)
          take_url_user(begin + scheme + 3);
        continue;
      }
      if (word.empty() || word.starts_with(is_list ? "-" : "--") || word == "&&" || word == "|")
        return;
      if (word == "Bearer" || is_script(word)) return;
      hide_if_secret(secrecy, begin, at);
    } while (is_list && at < text_.size() && past_spaces(at) > at && !is_at(past(at, " "), "\n"));
  }

  // NAME=VALUE and NAME: VALUE
  void take_assignment(Secrecy secrecy, size_t name, size_t sign, bool is_name_quoted) {
    const bool is_field = text_[sign] == ':';
    size_t begin = is_field                 ? past_spaces(sign + 1)
                   : text_[sign - 1] == ' ' ? past(sign + 1, " ")
                                            : sign + 1;
    // As in token: str = "value"
    if (const size_t equals = past(past(begin, kNameLetters), "[]| Nonestr");
        is_field && !is_name_quoted && equals > begin && is_at(equals, "=") &&
        is_at(equals - 1, " "))
      return take_assignment(secrecy, name, equals, false);
    const size_t scheme_end = until(begin, kSpaces);
    const std::string scheme = ascii_lower(part(begin, scheme_end));
    if (scheme == "basic" || scheme == "bearer" || scheme == "token")
      begin = past_spaces(scheme_end);

    const size_t quote = past(begin, "\\");
    if (is_field && is_at(quote, "'\"") && past_quoted(quote) > quote + 1)
      return hide_if_secret(secrecy, quote + 1, past_quoted(quote) - 1 - (quote - begin));
    if (is_at(begin, "[{")) {
      const size_t closing = until(begin, is_at(begin, "[") ? "]\0"sv : "}\0"sv);
      if (is_at(closing, "]}")) return hide(begin, std::max(closing + 1, end_of_word(begin)));
    }
    hide_if_secret(secrecy, begin, end_of_value(name, begin, is_field, is_name_quoted));
  }

  size_t end_of_value(size_t name, size_t begin, bool is_field, bool is_name_quoted) const {
    if (begins_argument(begin)) return end_of_argument(begin);
    if (name > 0 && is_at(name - 1, "?&")) return until(begin, "&'\" \t\n\0"sv);
    // One of a list, as in path=a,token=value,dtype=half.
    if (name > 0 && is_at(name - 1, ",")) {
      const size_t comma = until(begin, ", \t\n\0"sv);
      const size_t next_sign = past(comma + 1, kNameLetters);
      if (is_at(comma, ",") && next_sign > comma + 1 && is_at(next_sign, "=")) return comma;
    }
    if (is_field && is_name_quoted) return until(begin, ",} \t\n\0"sv);
    if (!is_name_quoted && name > 0 && is_at(name - 1, "'\"") && past_quoted(name - 1) > begin)
      return past_quoted(name - 1) - 1;
    if (is_field && begins_argument(name)) return until(begin, "\n\0"sv);
    return is_in_one_word(name) ? end_of_argument(begin) : end_of_word(begin);
  }

  // Whether its argument is no script, whatever blanks follow in it.
  bool is_in_one_word(size_t at) const {
    const size_t begin = text_.rfind('\0', at) + 1;
    const size_t blank = until(begin, kSpaces);
    if (blank == end_of_argument(at)) return true;
    const std::string_view before = text_.substr(0, begin);
    return blank > at &&
           (is_at(begin, "-") || before.ends_with("env\0"sv) || before.ends_with("\0-e\0"sv));
  }

  std::string_view text_;
  bool is_prose_;
  std::string masked_;  // the text up to copied_
  size_t copied_ = 0;
  std::vector<std::string_view> hidden_;
  std::set<std::string_view> programs_;  // those of kProgramWords that this command has named
};

// Wherever it stands, so one that is short enough to be a word or a number is left.
void hide_everywhere(std::string& text, std::string_view secret) {
  constexpr size_t kShortestSecret = 6;
  if (secret.size() > 2 && contains("'\"", secret.substr(0, 1)) && secret.back() == secret.front())
    secret = secret.substr(1, secret.size() - 2);
  if (secret.size() < kShortestSecret) return;
  for (size_t at = 0; (at = text.find(secret, at)) != std::string::npos; at += kMask.size())
    text.replace(at, secret.size(), kMask);
}

}  // namespace

std::vector<std::string> mask_secrets(const std::vector<std::string>& command) {
  if (command.empty()) return {};
  const std::string text = join(command, "\0"sv);
  const std::string masked = SecretMasker(text).masked();
  const auto arguments = split(masked, '\0');
  return {arguments.begin(), arguments.end()};
}

std::string without_secrets(std::string message, const std::vector<std::string>& command) {
  const std::vector<std::string> masked = mask_secrets(command);
  for (size_t i = 0; i < command.size(); ++i) {
    if (masked[i] == command[i]) continue;
    const auto stands_apart = [&](size_t at) {
      return at >= message.size() || contains(" \"`;:,", {&message[at], 1});
    };
    for (size_t at = 0; (at = message.find(command[i], at)) != std::string::npos; ++at) {
      if (!stands_apart(at - 1) || !stands_apart(at + command[i].size())) continue;
      message.replace(at, command[i].size(), masked[i]);
      at += masked[i].size() - 1;
    }
  }
  return message;
}

std::string mask_output(std::string line, const std::vector<std::string>& command) {
  const std::string words = join(command, "\0"sv);
  SecretMasker of_command(words);
  of_command.masked();
  for (const std::string_view secret : of_command.hidden()) hide_everywhere(line, secret);
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::string_view name = variable.substr(0, variable.find('='));
    const std::string_view value = variable.substr(std::min(name.size() + 1, variable.size()));
    // A path says where a secret is, and PWD is none.
    if (!value.starts_with('/') && is_secret(secrecy_of(name), value)) hide_everywhere(line, value);
  }
  // What follows "KeyError:" is no key's value.
  const size_t type_end = line.find("Error: ");
  if (type_end != std::string::npos) line[type_end + 5] = '\1';
  line = SecretMasker(" " + line, true).masked().substr(1);
  std::replace(line.begin(), line.end(), '\1', ':');

  constexpr size_t kLongestBytes = 500;
  if (line.size() > kLongestBytes) {
    size_t end = kLongestBytes;
    while (end > 0 && (static_cast<unsigned char>(line[end]) & 0xC0) == 0x80) --end;
    line = line.substr(0, end) + "...";
  }
  return valid_utf8(line);
}

}  // namespace gputape::sources

#include "sources/host/secret_signs.hpp"

#include <algorithm>
#include <functional>

#include "base/text.hpp"

namespace gputape::sources {
namespace {

// Lists of words, with blanks between.

// Anywhere in a name, and as the end of a longer word too.
constexpr std::string_view kSecretWords =
    "password passwd passphrase secret credential credentials authorization apikey";
// Only as a name's last word, unlike in --pass-rate and --auth-type.
constexpr std::string_view kLastSecretWords =
    "pass dbpass sshpass pwd auth sig signature cookie bearer jwt pat";
// Before "key" or "token", these make it a credential, and the others a part of the model or data.
constexpr std::string_view kCredentialKinds =
    "api access auth bearer private refresh session hf hub wandb license "
    "ssh encryption master signing admin db app client";
constexpr std::string_view kDataKinds =
    "bos eos eot pad unk sep cls mask special stop start end next first last per "
    "sort metric label text image input output target prompt cache";
// A switch or a quantity begins so.
constexpr std::string_view kFirstSettingWords = "no num n max min";
// These say where a secret is or what it is like, and do not hold it.
constexpr std::string_view kLastSettingWords =
    "file path dir stdin name type method mode len length size count timeout";

constexpr std::string_view kTokenPrefixes =
    "hf_ sk- ghp_ gho_ ghs_ ghu_ github_pat_ glpat- xoxb- xoxp- nvapi- wandb_v1_ AKIA AIza eyJ";

bool any_in(std::string_view list, const std::function<bool(std::string_view)>& test) {
  const auto words = split(list, ' ');
  return std::any_of(words.begin(), words.end(), test);
}

bool is_in(std::string_view list, std::string_view word) {
  return any_in(list, [&](std::string_view listed) { return listed == word; });
}

bool is_capital(char letter) { return letter >= 'A' && letter <= 'Z'; }
bool is_small(char letter) { return letter >= 'a' && letter <= 'z'; }
bool is_numeral(char letter) { return letter >= '0' && letter <= '9'; }

// "api" and "key" for API_KEY_2 and for apiKey.
std::vector<std::string> words_of_name(std::string_view name) {
  std::vector<std::string> words;
  char before = ' ';
  for (const char letter : name) {
    if (is_small(letter) || is_capital(letter)) {
      if (is_small(before) ? is_capital(letter) : !is_capital(before)) words.emplace_back();
      words.back() += ascii_lower({&letter, 1});
    }
    before = letter;
  }
  if (words.size() > 1 && is_in("value string", words.back())) words.pop_back();
  return words;
}

// Unlike the name of a model, such as hf_DistilBert.
bool looks_random(std::string_view text) {
  std::string pieces(text);
  std::replace_if(
      pieces.begin(), pieces.end(), [](char c) { return contains("_-./,=", {&c, 1}); }, ' ');
  return any_in(pieces, [](std::string_view piece) {
    return piece.size() >= 20 ||
           (piece.size() >= 12 && std::any_of(piece.begin(), piece.end(), is_numeral)) ||
           (piece.size() >= 6 && std::count_if(piece.begin(), piece.end(), is_capital) >= 4);
  });
}

// Short words and numbers, as in val/loss, <cat>, c4 and 42.
bool looks_plain(std::string_view text) {
  std::string pieces(text);
  std::replace_if(
      pieces.begin(), pieces.end(), [](char c) { return contains("_-./<>|'\"", {&c, 1}); }, ' ');
  return !any_in(pieces, [](std::string_view piece) {
    const auto* const numerals = std::find_if_not(piece.begin(), piece.end(), is_small);
    return piece.size() > 12 || piece.end() - numerals > 4 ||
           !std::all_of(numerals, piece.end(), is_numeral);
  });
}

}  // namespace

bool is_script(std::string_view word) { return word.ends_with(".py") || word.ends_with(".sh"); }

Secrecy secrecy_of(std::string_view name) {
  const std::vector<std::string> words = words_of_name(name);
  if (words.empty()) return Secrecy::none;
  if (words.size() > 1 && is_in(kLastSettingWords, words.back())) return Secrecy::none;
  // NO_REPLY_PASSWORD is no switch.
  const bool is_setting = is_in(kFirstSettingWords, words.front());
  if (is_setting && name.starts_with("--no")) return Secrecy::none;
  Secrecy secrecy = !is_in(kLastSecretWords, words.back()) ? Secrecy::none
                    : is_setting                           ? Secrecy::likely
                                                           : Secrecy::one;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    const std::string_view before = i > 0 ? std::string_view(words[i - 1]) : "";
    const bool is_key = word.ends_with("key") || word.ends_with("token");
    const bool is_credential = is_in(kCredentialKinds, before);
    if (is_in("passwords secrets apikeys", word) || (is_credential && is_in("keys tokens", word)))
      return Secrecy::several;
    if (any_in(kSecretWords, [&](std::string_view secret) { return word.ends_with(secret); }) ||
        (is_key && is_credential)) {
      secrecy = Secrecy::one;
    } else if (is_key) {
      const bool is_likely = i + 1 == words.size() && !is_setting && !is_in(kDataKinds, before);
      // An option such as --model_key is as often a setting; a variable such as SLACK_TOKEN is not.
      const bool is_sure = i == 0 || std::none_of(name.begin(), name.end(), is_small);
      secrecy = std::max(secrecy, !is_likely ? Secrecy::possible
                                  : is_sure  ? Secrecy::one
                                             : Secrecy::likely);
    }
  }
  return secrecy;
}

bool is_secret(Secrecy secrecy, std::string_view value) {
  const bool is_fraction =
      contains(value, ".") && value.find_first_not_of("0123456789.") == std::string_view::npos;
  if (value.empty() || is_fraction || is_in("true false none null", ascii_lower(value))) {
    return false;
  }
  if (secrecy == Secrecy::possible) return looks_random(value);
  return secrecy == Secrecy::likely ? !looks_plain(value) : secrecy != Secrecy::none;
}

bool is_issued_token(std::string_view word) {
  return !is_script(word) && any_in(kTokenPrefixes, [&](std::string_view prefix) {
    return word.starts_with(prefix) && looks_random(word.substr(prefix.size()));
  });
}

}  // namespace gputape::sources

#include "importers/formats/name_words.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"

namespace gputape::importers {
namespace {

struct Word {
  Terms terms = 0;
  std::optional<Unit> unit = std::nullopt;
};

using Vocabulary = std::map<std::string_view, Word>;

Vocabulary list_words() {
  using namespace term;
  Vocabulary words;
  const auto add = [&](std::string_view spellings, const Word& word) {
    for (const std::string_view spelling : split(spellings, ' ')) words[spelling] = word;
  };
  add("gpu device card cuda nvidia nvml smi dcgm", {gpu});
  add("cpu host sys system swap disk rss", {host});
  add("ram", {ram | memory});
  add("mem memory", {memory});
  add("vram gmem fb hbm", {gpu | memory});
  add("util utilization utilisation busy", {utilization});
  add("load", {load});
  add("usage use", {usage});
  add("used draw consumption consumed", {used});
  add("free avail available", {free});
  add("total tot capacity", {total});
  add("power pwr", {power});
  add("limit cap", {limit});
  add("energy", {energy});
  add("temp temperature", {temperature});
  add("fan", {fan});
  add("speed", {speed});
  add("clock clocks clk freq frequency", {term::clock});
  add("sclk pclk", {sm | term::clock});
  add("mclk", {memory | term::clock});
  add("sm", {sm});
  add("graphics gr gfx core", {graphics});
  add("tensor", {tensor});
  add("dram", {dram});
  add("active activity", {active});
  add("occupancy", {occupancy});
  add("pcie pci", {pcie});
  add("nvlink", {nvlink});
  add("tx", {sent});
  add("rx", {received});
  add("throttle throttling event", {throttle});
  add("reasons reason", {reasons});
  add("time timestamp stamp datetime date ts t unix iso", {term::time});
  add("epoch", {epoch});
  add("utc", {term::time | utc});
  add("elapsed rel relative", {elapsed});
  add("index idx", {term::index});
  add("id", {id});
  add("name", {name});
  add("model", {model});
  add("uuid", {uuid});
  add("bus", {bus});
  add("node", {node});
  add("pid", {process});
  // These change nothing of what is meant.
  add("in per deg degrees current cur instant avg average mean enforced wall local", {});

  add("% pct percent percentage perc", {0, Unit{"%"}});
  add("ratio frac fraction", {0, Unit{"%", 100}});
  add("watt watts", {0, Unit{"W"}});
  add("celsius", {0, Unit{"C"}});
  add("bytes", {0, Unit{"MiB", 1.0 / (1 << 20)}});
  add("j joules", {0, Unit{"J"}});
  add("mj", {0, Unit{"J", 1e-3}});
  add("kj", {0, Unit{"J", 1e3}});
  add("wh", {0, Unit{"J", 3600}});
  add("kwh", {0, Unit{"J", 3.6e6}});
  add("s sec secs second seconds", {0, Unit{"s"}});
  add("ms", {0, Unit{"s", 1e-3}});
  add("us", {0, Unit{"s", 1e-6}});
  add("ns", {0, Unit{"s", 1e-9}});
  add("minutes", {0, Unit{"s", 60}});
  return words;
}

// Takes the longest word that opens the letters.
std::optional<Word> take_word(std::string_view& letters) {
  constexpr size_t kLongestWord = 11;
  static const Vocabulary words = list_words();
  for (size_t length = std::min(letters.size(), kLongestWord); length > 0; --length) {
    const std::string_view start = letters.substr(0, length);
    const auto found = words.find(start);
    const Word word = found != words.end() ? found->second : Word{0, unit_named(start)};
    if (found == words.end() && !word.unit) continue;
    // One letter opens too many other words.
    if (length == 1 && letters.size() > 1) break;
    letters.remove_prefix(length);
    return word;
  }
  return std::nullopt;
}

void add_unit(NameWords& name, const Unit& unit) {
  if (!name.unit) {
    name.unit = unit;
  } else if (name.unit->base == "MiB" && unit.base == "s") {
    name.unit = Unit{"MiB/s", name.unit->factor / unit.factor};
  } else if (name.unit->base != unit.base || name.unit->factor != unit.factor) {
    name.terms |= term::unknown;
  }
}

// Returns the terms of the last word.
Terms add_words(NameWords& name, std::string_view letters) {
  NameWords longer = name;
  Terms last = 0;
  while (!letters.empty()) {
    const std::optional<Word> word = take_word(letters);
    if (!word) {
      name.terms |= term::unknown;
      return term::unknown;
    }
    last = word->terms;
    longer.terms |= last;
    if (word->unit) add_unit(longer, *word->unit);
  }
  name = longer;
  return last;
}

bool is_lower_letter(char letter) { return letter >= 'a' && letter <= 'z'; }

}  // namespace

NameWords words_of(std::string_view name) {
  constexpr size_t kLongestName = 80;
  constexpr std::string_view kMarks = " \t_.-/#()[]°";
  if (name.size() > kLongestName) return {term::unknown, {}, {}};
  const std::string lower = ascii_lower(name);
  NameWords words;
  Terms last = 0;
  for (std::string_view rest = lower; !rest.empty();) {
    const auto is_alike = is_digit(rest[0]) ? is_digit : is_lower_letter;
    const auto length = std::find_if_not(rest.begin(), rest.end(), is_alike) - rest.begin();
    const std::string_view piece = rest.substr(0, std::max<size_t>(length, 1));
    rest.remove_prefix(piece.size());
    if (contains(kMarks, piece)) continue;
    if (last == term::gpu && !words.gpu && is_digit(piece[0]) && piece.size() <= 3) {
      words.gpu = parse_number<int>(piece);
    } else {
      last = add_words(words, piece);
    }
  }
  return words;
}

}  // namespace gputape::importers

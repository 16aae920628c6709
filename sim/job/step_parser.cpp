#include <cmath>
#include <cstdlib>
#include <stdexcept>

#include "sim/job/steps.hpp"

namespace gputape::sim {
namespace {

using Kind = Step::Kind;

constexpr long kLargest = 1'000'000'000;
constexpr std::size_t kMaxNesting = 100;

double parse_number(const std::string& text, long high) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  const bool in_range = value >= 0 && value <= static_cast<double>(high);
  if (text.empty() || *end != '\0' || !in_range) {
    throw std::runtime_error("expected a number from 0 to " + std::to_string(high));
  }
  return value;
}

int parse_integer(const std::string& text, long high) {
  const double value = parse_number(text, high);
  if (value != std::floor(value)) throw std::runtime_error("expected a whole number");
  return static_cast<int>(value);
}

int parse_ranks(const std::string& text) {
  const int ranks = parse_integer(text, kMaxContexts);
  if (ranks == 0) throw std::runtime_error("expected 1 rank or more");
  return ranks;
}

Target parse_target(const std::string& text) {
  const std::size_t colon = text.find(':');
  Target target{parse_integer(text.substr(0, colon), kMaxGpus - 1)};
  if (colon != std::string::npos) {
    target.instance = parse_integer(text.substr(colon + 1), kMaxMigInstances - 1);
  }
  return target;
}

Step make_step(Kind kind, double number = 0) { return {kind, number, {}, {}, {}}; }

Step parse_step(const std::string& word) {
  const std::string value = word.substr(word.find('=') + 1);
  if (word == "fork") return make_step(Kind::kFork);
  if (word == "wait") return make_step(Kind::kWait);
  if (word == "sync") return make_step(Kind::kSync);
  if (word == "own") return make_step(Kind::kOwn);
  if (word == "replay") return make_step(Kind::kReplay);
  if (word.starts_with("hold=")) return make_step(Kind::kHold, parse_number(value, kLargest));
  if (word.starts_with("busy=")) return make_step(Kind::kBusy, parse_number(value, 1));
  if (word.starts_with("effort=")) return make_step(Kind::kEffort, parse_number(value, 1));
  if (word.starts_with("spin=")) return make_step(Kind::kSpin, parse_integer(value, 1));
  if (word.starts_with("launch=")) return make_step(Kind::kLaunch, parse_number(value, kLargest));
  if (word.starts_with("all_reduce=")) return make_step(Kind::kAllReduce, parse_ranks(value));
  if (word.starts_with("sleep=")) return make_step(Kind::kSleep, parse_number(value, kLargest));
  if (word.starts_with("repeat=")) return make_step(Kind::kRepeat, parse_integer(value, kLargest));
  if (word.starts_with("exit=")) return make_step(Kind::kExit, parse_integer(value, 255));
  if (word.starts_with("gpu=")) return {Kind::kGpu, 0, parse_target(value), {}, {}};
  if (word.starts_with("print=")) return {Kind::kPrint, 0, {}, value, {}};
  throw std::runtime_error("unknown step");
}

}  // namespace

std::vector<Step> parse_steps(const std::vector<std::string>& words) {
  std::vector<Step> steps;
  std::vector<std::vector<Step>*> open_blocks = {&steps};
  for (const std::string& word : words) {
    try {
      if (word == "end") {
        open_blocks.pop_back();
        if (open_blocks.empty()) throw std::runtime_error("no repeat or fork is open");
        continue;
      }
      Step& step = open_blocks.back()->emplace_back(parse_step(word));
      if (step.kind == Kind::kRepeat || step.kind == Kind::kFork) open_blocks.push_back(&step.body);
      if (open_blocks.size() > kMaxNesting) throw std::runtime_error("nested too deeply");
    } catch (const std::runtime_error& error) {
      throw std::runtime_error("step \"" + word + "\": " + error.what());
    }
  }
  if (open_blocks.size() > 1) throw std::runtime_error("a repeat or fork lacks its \"end\"");
  return steps;
}

}  // namespace gputape::sim

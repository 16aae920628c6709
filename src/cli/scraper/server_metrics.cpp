#include "cli/scraper/server_metrics.hpp"

#include <array>

#include "base/text.hpp"

namespace gputape::cli {
namespace {

using Reading = ServerMetrics::Reading;

struct Family {
  std::string_view name;
  double Reading::* figure;
};

constexpr auto kFamilies = std::to_array<Family>({
    {"vllm:generation_tokens_total", &Reading::tokens},
    {"vllm:prompt_tokens_total", &Reading::prompt_tokens},
    {"vllm:num_requests_running", &Reading::requests},
    {"vllm:num_requests_waiting", &Reading::requests},
    {"sglang:generation_tokens_total", &Reading::tokens},
    {"sglang:prompt_tokens_total", &Reading::prompt_tokens},
    {"sglang:num_running_reqs", &Reading::requests},
    {"sglang:num_queue_reqs", &Reading::requests},
    {"llamacpp:tokens_predicted_total", &Reading::tokens},
    {"llamacpp:prompt_tokens_total", &Reading::prompt_tokens},
    {"llamacpp:requests_processing", &Reading::requests},
    {"llamacpp:requests_deferred", &Reading::requests},
});

constexpr size_t kMostSeries = 4096;
constexpr size_t kLongestSeries = 4096;

const Family* family_of(std::string_view line) {
  const std::string_view name = line.substr(0, line.find_first_of("{ \t"));
  for (const Family& family : kFamilies) {
    if (family.name == name) return &family;
  }
  return nullptr;
}

}  // namespace

std::optional<Reading> ServerMetrics::take(std::string_view text) {
  // The last number of an answer that was cut off would pass for a reset.
  if (!text.ends_with('\n')) return std::nullopt;
  Reading reading;
  auto counters = counters_;
  for (const std::string_view line : split(text, '\n')) {
    const Family* family = family_of(line);
    if (family == nullptr) continue;
    const size_t brace = line.rfind('}');
    const std::string_view series =
        line.substr(0, brace == std::string_view::npos ? family->name.size() : brace + 1);
    const std::string_view rest = trim(line.substr(series.size()));
    const auto value = parse_number<double>(rest.substr(0, rest.find_first_of(" \t")));
    const bool is_counter = family->figure != &Reading::requests;
    const bool is_sound = value && *value >= 0 && *value < (is_counter ? 1e15 : 1e7);
    if (!is_sound || series.size() > kLongestSeries || counters.size() > kMostSeries)
      return std::nullopt;
    reading.server = family->name.substr(0, family->name.find(':'));
    if (!is_counter) {
      reading.requests += *value;
      continue;
    }
    double& before =
        counters.try_emplace(std::string(series), counts_from_zero_ ? 0 : *value).first->second;
    reading.*family->figure += *value < before ? *value : *value - before;
    before = *value;
  }
  if (reading.server.empty()) return std::nullopt;
  counters_ = std::move(counters);
  counts_from_zero_ = true;
  return reading;
}

}  // namespace gputape::cli

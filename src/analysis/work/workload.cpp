#include "analysis/work/workload.hpp"

#include "base/text.hpp"

namespace gputape::analysis {
namespace {

// A program or module, and the word that must follow it.
constexpr auto kServers = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"vllm", "serve"},
    {"vllm.entrypoints.openai.api_server", ""},
    {"vllm.entrypoints.api_server", ""},
    {"sglang", "serve"},
    {"sglang.launch_server", ""},
    {"llama-server", ""},
    {"llama_cpp.server", ""},
    {"ollama", "serve"},
    {"lmdeploy", "serve"},
    {"transformers", "serve"},
    {"text-generation-launcher", ""},
    {"text-embeddings-router", ""},
    {"tritonserver", ""},
    {"trtllm-serve", ""},
    {"uvicorn", ""},
    {"gunicorn", ""},
});

}  // namespace

bool is_server_command(const std::vector<std::string>& command) {
  for (size_t i = 0; i < command.size(); ++i) {
    const std::string_view name = std::string_view(command[i]).substr(command[i].rfind('/') + 1);
    // What follows a script is its own, and a script for a shell may do more than serve.
    if (name.ends_with(".py") || name.ends_with(".sh")) return false;
    for (const auto& [program, next] : kServers) {
      if (name == program && (next.empty() || (i + 1 < command.size() && command[i + 1] == next)))
        return true;
    }
  }
  return false;
}

bool is_serving(const TapeSet& tapes) {
  if (const auto& given = tapes.rule_options().workload) return given == kServing;
  bool has_server = false;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const auto& job = tapes.facts(tape).job;
    if (!job) continue;
    if (job->rule_options.workload) return job->rule_options.workload == kServing;
    has_server |= is_server_command(job->command);
  }
  return has_server;
}

std::set<std::string> ignored_kinds(const TapeSet& tapes) {
  std::set<std::string> kinds = tapes.rule_options().ignored;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    if (const auto& job = tapes.facts(tape).job)
      kinds.insert(job->rule_options.ignored.begin(), job->rule_options.ignored.end());
  }
  return kinds;
}

std::string scraped_server(const TapeSet& tapes) {
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const auto& job = tapes.facts(tape).job;
    if (job && !job->server.empty()) return job->server;
  }
  return "";
}

}  // namespace gputape::analysis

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

// Whether the word after this one is a program, and no mere argument.
bool starts_program(const std::string& word) {
  constexpr auto kLaunchers =
      std::to_array<std::string_view>({"-m", "--", "run", "exec", "env", "nohup", "srun", "time"});
  const bool is_variable = contains(word, "=") && !word.starts_with('-');
  return is_variable || std::find(kLaunchers.begin(), kLaunchers.end(), word) != kLaunchers.end();
}

}  // namespace

bool is_server_command(const std::vector<std::string>& command) {
  for (size_t i = 0; i < command.size(); ++i) {
    const std::string_view name = std::string_view(command[i]).substr(command[i].rfind('/') + 1);
    // What follows a script is its own, and a script for a shell may do more than serve.
    if (name.ends_with(".py") || name.ends_with(".sh")) return false;
    for (const auto& [program, next] : kServers) {
      if (name != program) continue;
      if (next.empty() ? i == 0 || starts_program(command[i - 1])
                       : i + 1 < command.size() && command[i + 1] == next) {
        return true;
      }
    }
  }
  return false;
}

std::optional<std::string> stated_workload(const TapeSet& tapes) {
  auto stated = tapes.rule_options().workload;
  for (size_t tape = 0; !stated && tape < tapes.size(); ++tape) {
    if (const auto& job = tapes.facts(tape).job) stated = job->rule_options.workload;
  }
  return stated;
}

bool is_serving(const TapeSet& tapes) {
  if (const auto stated = stated_workload(tapes)) return stated == kServing;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const auto& job = tapes.facts(tape).job;
    if (job && is_server_command(job->command)) return true;
  }
  return false;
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

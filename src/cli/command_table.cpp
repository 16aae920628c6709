#include "cli/command_table.hpp"

#include <array>

#include "cli/commands/commands.hpp"

namespace gputape::cli {
namespace {

constexpr auto kCommands = std::to_array<Command>({
    {"run", run, "run a command and record what its GPUs do",
     "gputape run python train.py\n"
     "gputape run -o run.tape --html run.html -- python train.py --epochs 3\n"
     "gputape run --name lr-3e-4 --tag model=small --instrument python train.py"},
    {"attach", attach, "record a job that is already running",
     "gputape attach --duration 10m\n"
     "gputape attach --duration 60s --html now.html $(pgrep -of train.py)"},
    {"record", record, "record the whole machine, or keep a rolling history",
     "gputape record --duration 10m -o machine.tape\n"
     "gputape record --keep 24h -o history/"},
    {"top", top, "watch the GPUs in the terminal, or replay a tape",
     "gputape top\n"
     "gputape top run.tape"},
    {"serve", serve, "show the GPUs in a browser, and serve metrics to Prometheus",
     "gputape serve\n"
     "gputape serve run.tape"},
    {"report", report, "print the summary and findings of a run, a tape or a log",
     "gputape report\n"
     "gputape report run.tape --last 60s --html end.html\n"
     "gputape report gpu.csv --json -"},
    {"runs", runs, "list, filter and rank the runs in a folder",
     "gputape runs\n"
     "gputape runs --since 7d --name 'lr-*' --tag model=small --sort throughput"},
    {"usage", usage, "show each user's GPU hours and energy, from a history",
     "gputape usage history/\n"
     "gputape usage history/ --since 7d --csv week.csv"},
    {"stacks", stacks, "show where each Python process is, or last was",
     "gputape stacks\n"
     "gputape stacks run.tape"},
    {"compare", compare, "show how runs differ", "gputape compare old.tape new.tape"},
    {"check", check, "check a run against limits or a baseline, for CI",
     "gputape check --max job_memory_peak_mib=20GiB new.tape\n"
     "gputape check --baseline old.tape --tolerance 10% new.tape"},
    {"status", status, "show the GPUs and their processes once",
     "gputape status\n"
     "gputape status --gpus 0 --json"},
    {"import", import_command, "turn a log, such as nvidia-smi's, into a tape",
     "gputape import gpu.csv -o gpu.tape\n"
     "gzip -c gpu.csv | gputape import - -o gpu.tape --timezone UTC"},
    {"export", export_command, "write a tape's readings for other programs",
     "gputape export run.tape -o run.parquet\n"
     "gputape export run.tape -o run.trace.json"},
    {"doctor", doctor, "show what this machine can and cannot measure, and why",
     "gputape doctor\n"
     "gputape doctor --json doctor.json"},
    {"demo", demo, "record a job on simulated GPUs",
     "gputape demo\n"
     "gputape demo shared --html demo.html"},
    {"completion", completion, "print the script that completes these commands in a shell",
     "source <(gputape completion bash)\n"
     "gputape completion fish > gputape.fish"},
});

}  // namespace

std::span<const Command> commands() { return kCommands; }

const Command* command_named(std::string_view name) {
  for (const Command& command : kCommands) {
    if (command.name == name) return &command;
  }
  return nullptr;
}

}  // namespace gputape::cli

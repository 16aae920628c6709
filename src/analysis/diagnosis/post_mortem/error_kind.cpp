#include "analysis/diagnosis/post_mortem/error_kind.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace gputape::analysis {
namespace {

// A line has a sign if it holds one of `words` and one of `beside`. Both are lists in lower case,
// parted by "|".
struct ErrorSign {
  ErrorKind kind;
  std::string_view words;
  std::string_view beside = {};
};

// The first that fits counts.
constexpr std::array<ErrorSign, 14> kErrorSigns{{
    {ErrorKind::none,
     "childfailederror|processraisedexception|signalexception|keyboardinterrupt|"
     "killed by signal: terminated"},
    {ErrorKind::child_failed,
     "calledprocesserror|processexitedexception|(sigkill) received by pid"},
    {ErrorKind::crash, "(sigsegv)|(sigabrt)|(sigbus)|(sigfpe)|(sigill)", ") received by pid"},
    {ErrorKind::crash, "fatal python error: "},
    {ErrorKind::kernel_fault,
     "device-side assert triggered|an illegal memory access|cuda_error_illegal_address|"
     "cuda_error_assert|cuda error: misaligned address|memory access fault by gpu|"
     "hiperrorillegaladdress|hiperrorassert|hsa_status_error_exception|"
     "hsa_status_error_memory_aperture_violation"},
    {ErrorKind::kernel_fault, "] assertion `", ", thread: ["},
    {ErrorKind::host_memory, "oom when allocating", "device:cpu"},
    {ErrorKind::gpu_memory,
     "oom when allocating|out of memory while trying to allocate|cuda_error_out_of_memory|"
     "cudaerrormemoryallocation|hiperroroutofmemory|_status_alloc_failed|_device_allocation_"
     "failed"},
    // XLA says RESOURCE_EXHAUSTED of quotas and full disks too.
    {ErrorKind::gpu_memory, "out of memory|failed to allocate|unable to allocate",
     "cuda|hip out|hip error|hipmalloc|rocm|resource_exhausted|resource "
     "exhausted|resourceexhaustederror"},
    {ErrorKind::host_memory,
     "defaultcpuallocator|std::bad_alloc|cannot allocate memory|arraymemoryerror"},
    {ErrorKind::timeout,
     "caught collective operation timeout|watchdog got stuck|application timeout caused pair "
     "closure|failed to pass monitoredbarrier"},
    {ErrorKind::timeout, "timed out waiting", "operation to complete"},
    {ErrorKind::timeout, "wait timeout|socket timeout", "nccluniqueid"},
    {ErrorKind::peer_lost,
     "reset by peer|closed by peer|remote process exit|communicator was aborted|broken pipe|"
     "connection was likely closed",
     "gloo|nccl|torch.distributed|runtimeerror"},
}};

// It is asked of each line of a log while gputape's exit waits, so it allocates nothing.
bool holds_one_of(std::string_view text, std::string_view list) {
  for (size_t at = 0; at < list.size();) {
    const size_t end = std::min(list.find('|', at), list.size());
    if (contains(text, list.substr(at, end - at))) return true;
    at = end + 1;
  }
  return list.empty();
}

// Python ends many a message with the name or value that it is about, as in "No such file or
// directory: 'name'". A RuntimeError may quote another error there.
std::string_view without_operand(std::string_view line) {
  if (!(line.ends_with('\'') || line.ends_with('"')) || contains(line, "RuntimeError")) return line;
  return line.substr(0, line.find(line.ends_with('"') ? ": \"" : ": '"));
}

}  // namespace

ErrorKind error_kind_of(std::string_view line) {
  const std::string text = " " + ascii_lower(without_operand(line));
  for (const ErrorSign& sign : kErrorSigns) {
    if (holds_one_of(text, sign.words) && holds_one_of(text, sign.beside)) return sign.kind;
  }
  return contains(text, " memoryerror") ? ErrorKind::host_memory : ErrorKind::other;
}

int root_weight(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::none:
      return 0;
    case ErrorKind::child_failed:
      return 1;
    case ErrorKind::peer_lost:
      return 2;
    case ErrorKind::timeout:
      return 3;
    // A process that has raised an exception often crashes as it exits.
    case ErrorKind::crash:
      return 4;
    // Every later call of that process fails too, in words that mislead.
    case ErrorKind::kernel_fault:
      return 6;
    default:
      return 5;
  }
}

std::optional<int> rank_in(std::string_view line) {
  constexpr std::string_view kOpening = "[rank";
  const size_t closing = line.find("]:");
  if (!line.starts_with(kOpening) || closing == std::string_view::npos) return std::nullopt;
  const auto rank = parse_number<int>(line.substr(kOpening.size(), closing - kOpening.size()));
  return rank >= 0 ? rank : std::nullopt;
}

}  // namespace gputape::analysis

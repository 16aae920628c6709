#pragma once

// The variables by which launchers tell a process its rank.

#include <array>
#include <charconv>
#include <optional>
#include <string_view>

namespace gputape::client {

// More than any cluster has, so that a bad value cannot fill the memory.
inline constexpr int kMostMembers = 1 << 20;

// The names of its variables.
struct Launcher {
  const char* rank;
  const char* rank_count;
  const char* local_rank;
};

// torchrun comes first: under srun, all its workers inherit one SLURM_PROCID. Hydra and Cray's
// launcher differ only in the local rank.
inline constexpr std::array<Launcher, 8> kLaunchers{
    {{"RANK", "WORLD_SIZE", "LOCAL_RANK"},
     {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
     {"HOROVOD_RANK", "HOROVOD_SIZE", "HOROVOD_LOCAL_RANK"},
     {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK"},
     {"JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_LOCAL_RANK"},
     {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},
     {"PMI_RANK", "PMI_SIZE", "PMI_LOCAL_RANK"},
     {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"}}};

inline std::optional<int> small_number(std::string_view text) {
  int number = 0;
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), number);
  const bool is_sound =
      error == std::errc{} && stop == text.end() && number >= 0 && number <= kMostMembers;
  return is_sound ? std::optional(number) : std::nullopt;
}

// The one that started a process as one of several; null if none did. `value_of` gives a variable,
// or an empty text.
template <class ValueOf>
const Launcher* launcher_by(ValueOf value_of) {
  for (const Launcher& launcher : kLaunchers) {
    const auto rank = small_number(value_of(launcher.rank));
    if (rank > 0 || (rank && small_number(value_of(launcher.rank_count)) > 1)) return &launcher;
  }
  return nullptr;
}

}  // namespace gputape::client

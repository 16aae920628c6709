#include "sim/model/cards.hpp"

namespace gputape::sim {
namespace {

using A = Architecture;
using F = Family;

// docs/development/simulator.md gives the source of each power.
// clang-format off
constexpr Card kCards[] = {
    // model, name, architecture, family, PCI id, compute capability,
    //  MiB total, reserved | W idle, resting, spin, busy, limit | power windows | °C idle, busy |
    //  clocks | links | the period, window and lag of utilization
    {"h100", "NVIDIA H100 80GB HBM3", A::kHopper, F::kHbm, 0x233010DE, 90,
      81559, 479,   70, 120, 150, 590, 700,  1,     0.025,  41, 68,  {345, 2619}, {1980, 2619},  18},
    {"h200", "NVIDIA H200", A::kHopper, F::kHbm, 0x233510DE, 90,
      143771, 614,  76, 118, 154, 691, 700,  1,     0.025,  34, 60,  {345, 3201}, {1980, 3201},  18,
      {0.2, 0.1, 0.08}},
    {"a100", "NVIDIA A100-SXM4-80GB", A::kAmpere, F::kHbm, 0x20B210DE, 80,
      81920, 768,   60, 90,  108, 370, 400,  0.025, 0.025,  32, 64,  {210, 1593}, {1410, 1593},  12},
    {"l40s", "NVIDIA L40S", A::kAda, F::kPassiveGddr, 0x26B910DE, 89,
      46068, 609,   35, 89,  104, 320, 350,  1,     0.1,    34, 72,  {210, 405},  {2520, 9001},  0},
    {"rtx4080", "NVIDIA GeForce RTX 4080 SUPER", A::kAda, F::kGeForce, 0x270210DE, 89,
      16376, 434,   26, 70,  85,  300, 320,  1,     0.1,    43, 70,  {210, 405},  {2805, 11251}, 0},
    {"rtx2080", "NVIDIA GeForce RTX 2080 SUPER", A::kTuring, F::kGeForce, 0x1E8110DE, 75,
      8192, 400,    39, 86,  96,  235, 250,  0.1,   0.1,    33, 72,  {300, 405},  {2070, 7501},  0},
    {"gb10", "NVIDIA GB10", A::kBlackwell, F::kUnifiedMemory, 0x2E1210DE, 121,
      122570, 0,    5,  13,  18,  90,  140,  1,     0.1,    38, 70,  {208, 0},    {2405, 0},     0},
    // These have no architecture of NVML's, and a version of gpu_metrics at their end.
    {"mi300x", "AMD Instinct MI300X", A::kHopper, F::kHbm, 0x74A11002, 0,
      196592, 0,    135, 175, 210, 700, 750, 0.1,   0.1,    40, 75,  {132, 900},  {2100, 1300},  0,
      {0.1}, {1, 8}},
    {"rx7800xt", "AMD Radeon RX 7800 XT", A::kHopper, F::kGeForce, 0x747E1002, 0,
      16368, 0,     12, 32,  45,  225, 236,  0.1,   0.1,    24, 65,  {77, 96},    {2254, 1218},  0,
      {0.1}, {1, 3}},
    {"phoenix", "AMD Radeon 780M", A::kHopper, F::kUnifiedMemory, 0x15BF1002, 0,
      34074, 0,     3,  6,   9,   35,  54,   0.1,   0.1,    25, 75,  {800, 0},    {2700, 0},     0,
      {0.1}, {2, 1}},
};
// clang-format on

}  // namespace

const Card* find_card(std::string_view model) {
  for (const Card& card : kCards) {
    if (card.model == model) return &card;
  }
  return nullptr;
}

}  // namespace gputape::sim

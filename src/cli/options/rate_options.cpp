#include "cli/options/rate_options.hpp"

namespace gputape::cli {

void add_rate_options(Options& options, analysis::Rates& rates) {
  options.number(
      "--price", rates.price_per_gpu_hour,
      "the price of one GPU hour, in any currency; adds the cost, and how much of it was wasted");
  options.number("--carbon", rates.carbon_g_per_kwh,
                 "grams of CO2 per kWh; adds the emissions, and how much of them was wasted");
}

}  // namespace gputape::cli

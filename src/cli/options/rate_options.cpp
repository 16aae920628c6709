#include "cli/options/rate_options.hpp"

namespace gputape::cli {

void add_rate_options(Options& options, analysis::Rates& rates) {
  options.number("--price", rates.price_per_gpu_hour,
                 "of one GPU for an hour, in any currency: adds the cost and what was wasted");
  options.number("--carbon", rates.carbon_g_per_kwh,
                 "grams of CO2 for a kWh: adds the emissions and what was wasted");
}

}  // namespace gputape::cli

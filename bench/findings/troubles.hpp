// Each trouble changes a sound job's plan, and describes what it drew.
#pragma once

#include "bench/findings/plan.hpp"

namespace gputape::scenarios {

Json starve_input(Plan& plan, Random& random);
Json slow_the_host(Plan& plan, Random& random);
Json keep_waiting(Plan& plan, Random& random);
Json unbalance(Plan& plan, Random& random);
Json delay_one_rank(Plan& plan, Random& random);
Json stall_regularly(Plan& plan, Random& random);

inline Rank& any_rank(Plan& plan, Random& random) {
  return plan.ranks[static_cast<size_t>(random.whole(0, plan.rank_count() - 1))];
}

// Where nothing shows that a GPU spins for this share of the time, it only seems to do little.
inline void allow_for_spinning(Plan& plan, double share) {
  if (plan.spins && plan.is_hopper() && plan.effort * (1 - share) < 0.35) {
    plan.optional.insert(Kind::low_sm_activity);
  }
}

}  // namespace gputape::scenarios

// findings-scenarios: writes the tape of a seed's job, and prints what is truly wrong with that
// job.
#include <cstdio>

#include "base/text.hpp"
#include "bench/findings/recording.hpp"
#include "os/files/output_file.hpp"

namespace gputape::scenarios {
namespace {

Json names_of(const std::set<Kind>& kinds) {
  Json names = Json::array();
  for (const Kind kind : kinds) names.push_back(name_of(kind));
  return names;
}

Json describe(const Plan& plan, const JobScript& script) {
  Json about = plan.about;
  about.update({{"model", plan.card->model},
                {"gpus", plan.gpus},
                {"ranks", plan.rank_count()},
                {"visible_devices", !plan.visible.empty()},
                {"marked", plan.is_marked},
                {"spins", plan.spins && plan.rank_count() > 1},
                {"step_s", rounded(plan.step_s)},
                {"effort", rounded(plan.effort)},
                {"start_s", rounded(plan.start_s)},
                {"duration_s", rounded(script.end_s)},
                {"memory_peak", rounded(plan.memory.peak)},
                {"interval_ms", plan.interval_ms},
                {"utilization_period_s", rounded(plan.utilization_period_s)},
                {"power_noise_w", rounded(plan.power_noise_w)}});
  return about;
}

void generate(std::uint64_t seed, const std::string& tape) {
  Random random(seed);
  Plan plan = draw_healthy_plan(draw_labels(seed, random), random);
  add_troubles(plan, random);
  add_distractors(plan, random);
  const JobScript script = write_job_script(plan, random);
  os::write_output(tape, record(plan, script));
  for (const auto& [kind, shown] : plan.relabelled) {
    plan.labels.erase(kind);
    plan.labels.insert(shown);
  }
  const Json truth = {{"seed", seed},
                      {"labels", names_of(plan.labels)},
                      {"optional", names_of(plan.optional)},
                      {"waited_for", plan.waited_for},
                      {"speedup", plan.speedup ? Json(rounded(*plan.speedup)) : Json()},
                      {"cause", plan.cause},
                      {"evidence", plan.evidence},
                      {"about", describe(plan, script)}};
  std::puts(truth.dump().c_str());
}

}  // namespace
}  // namespace gputape::scenarios

int main(int argc, char** argv) {
  try {
    const auto seed = gputape::parse_number<std::uint64_t>(argc == 3 ? argv[1] : "");
    if (!seed) {
      std::fputs("usage: findings-scenarios SEED TAPE\n", stderr);
      return 2;
    }
    gputape::scenarios::generate(*seed, argv[2]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "findings-scenarios: %s\n", error.what());
    return 1;
  }
}

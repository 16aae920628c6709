#include "views/page/flame.hpp"

#include <gmock/gmock.h>

#include "support/looping_run.hpp"
#include "views/json/json.hpp"

namespace gputape::views {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

Stack flame_stack(const std::string& function, const std::string& call) {
  return {{"train.py", function, 7, call}, {"train.py", "main", 30}};
}

// The seconds in each stack, as in "main;save;write".
std::map<std::string, double> flame_times_s(const OrderedJson& flame, const char* view) {
  const OrderedJson& samples = flame.at("views").at(view);
  std::map<std::string, double> times_s;
  for (size_t i = 0; i < samples["nodes"].size(); ++i) {
    std::string names = samples["nodes"][i] < 0 ? ";waits" : "";
    for (int at = samples["nodes"][i]; at > 0;) {
      const OrderedJson& node = flame["nodes"].at(static_cast<size_t>(at - 1));
      names.insert(0, ";" + flame["functions"].at(node[1].get<size_t>()).get<std::string>());
      at = node[0];
    }
    times_s[names.substr(1)] += to_seconds(samples["weights_ms"][i]);
  }
  return times_s;
}

TEST(Flame, ShortStepsGiveHostTimeAndNeverBlameTheWaitForTheGpu) {
  LoopingRun run(60);
  run.busy_gpu(always(70));
  run.loop({0, 60'000}, {{30, flame_stack("load", "read")}, {70, flame_stack("step", "item")}});
  const OrderedJson flame = OrderedJson::parse(flame_json(run.summary()));
  EXPECT_EQ(flame.at("first"), "host");
  EXPECT_THAT(flame_times_s(flame, "idle"), IsEmpty());
  EXPECT_THAT(flame_times_s(flame, "host"), ElementsAre(Pair("main;load;read", DoubleNear(18, 3)),
                                                        Pair("waits", DoubleNear(42, 3))));
}

TEST(Flame, TheGpuWaitedOnlyWhereItWasWhollyIdle) {
  LoopingRun run(60);
  run.busy_gpu(during(20, 40, 0, 95));
  run.loop({0, 20'000}, {{100, flame_stack("step", "dumps")}});
  run.loop({20'000, 40'000}, {{100, flame_stack("save", "write")}});
  run.loop({40'000, 60'000}, {{100, flame_stack("step", "dumps")}});
  const OrderedJson flame = OrderedJson::parse(flame_json(run.summary()));
  EXPECT_EQ(flame.at("first"), "idle");
  EXPECT_THAT(flame_times_s(flame, "idle"),
              ElementsAre(Pair("main;save;write", DoubleNear(20, 1))));

  analysis::TapeSet tapes = tape_set(run.reader());
  const TimeRange part = TimeRange{30'000, 35'000}.shifted(tapes.started_unix_ms());
  EXPECT_THAT(flame_times_s(OrderedJson::parse(flame_json(&tapes, part)), "host"),
              ElementsAre(Pair("main;save;write", DoubleNear(5, 0.5))));
}

TEST(Flame, StaysSmallAndKeepsTheUsersRareLineAmongManyImports) {
  std::vector<LoopingRun::Part> parts{{100, flame_stack("rare", "")}};
  for (int module = 0; module < 5000; ++module) {
    const std::string file = "/x/site-packages/big/m" + std::to_string(module) + ".py";
    parts.push_back({10,
                     {{file, "setup", 1},
                      {file, "<module>", 2},
                      {"<frozen importlib._bootstrap>", "_find_and_load", 3},
                      {"/x/site-packages/big/__init__.py", "<module>", 4},
                      {"train.py", "main", 1}}});
  }
  LoopingRun run(400);
  run.busy_gpu(always(15));
  run.loop({0, 400'000}, parts, 10);
  const std::string json = flame_json(run.summary());
  const OrderedJson flame = OrderedJson::parse(json);
  EXPECT_EQ(flame["nodes"].size(), 4000);
  EXPECT_LE(flame["views"]["host"]["nodes"].size(), 6000);
  EXPECT_LT(json.size(), 400'000);
  EXPECT_THAT(json, testing::Not(testing::HasSubstr("importlib")));
  const auto times_s = flame_times_s(flame, "host");
  EXPECT_TRUE(times_s.contains("main;rare"));
  double all_s = 0;
  for (const auto& [names, time_s] : times_s) all_s += time_s;
  EXPECT_NEAR(all_s, 400, 4);
}

TEST(Flame, WorkersHaveAViewOfTheirOwnWithoutTheFramesThatTheyInherited) {
  const std::string torch = "/x/site-packages/torch/utils/data/_utils/";
  LoopingRun run(20);
  run.busy_gpu(always(30));
  run.loop({0, 20'000}, {{100, flame_stack("step", "dumps")}});
  const Stack working{{"train.py", "augment", 3},
                      {torch + "fetch.py", "fetch", 2},
                      {torch + "worker.py", "_worker_loop", 1},
                      {"train.py", "main", 30}};
  run.loop({0, 20'000}, {{100, working}}, 50, {101, 100, 1, true});
  const OrderedJson flame = OrderedJson::parse(flame_json(run.summary()));
  EXPECT_THAT(flame_times_s(flame, "workers"),
              ElementsAre(Pair("_worker_loop;fetch;augment", DoubleNear(20, 1))));
  EXPECT_THAT(flame_times_s(flame, "host"), ElementsAre(testing::Key("main;step;dumps")));
}

TEST(Flame, IsNullWithoutStacks) {
  MadeRun run(30);
  run.busy_gpu(always(50));
  EXPECT_EQ(flame_json(run.summary()), "null");
  EXPECT_EQ(flame_json(nullptr, {}), "null");
}

}  // namespace
}  // namespace gputape::views

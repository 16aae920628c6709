// Cells that say something other than their bare characters do.

#include "importers/fixtures.hpp"

namespace gputape::importers {
namespace {

TEST(Thousands, AreSeparatedInSmallUnits) {
  const auto power_w = [](const std::string& log) {
    return imported(log, every(1000)).values(Metric::power_w);
  };
  EXPECT_THAT(power_w("index,power_mw\n0,\"250,500\"\n"), ElementsAre(250.5));
  EXPECT_THAT(power_w("index,power.draw [mW]\n0,\"250,500\"\n"), ElementsAre(250.5));
  EXPECT_THAT(power_w("index,power.draw\n0,\"250,500 mW\"\n"), ElementsAre(250.5));
  EXPECT_THAT(power_w("index;power_mw\n0;250.500\n"), ElementsAre(250.5));
  EXPECT_THAT(power_w("index,power_mw\n0,150.000\n"), ElementsAre(0.15));
  EXPECT_THAT(power_w("index;power_w\n0;250.500\n"), ElementsAre(250.5));
  EXPECT_THAT(imported("index,memory_used_kib\n0,\"512,000\"\n", every(1000))
                  .values(Metric::memory_used_mib),
              ElementsAre(500));
}

TEST(Labels, ComeBackFromAnExportAsTheyWere) {
  const Imported log = imported(
      "time,elapsed_s,host,index,uuid,utilization_pct,simulated\n"
      ",0.000,\"a \"\"b\"\"\",0,'=c,50,false\n");
  EXPECT_EQ(log.facts.header.host, "a \"b\"");
  EXPECT_EQ(log.gpu().uuid, "=c");
}

TEST(JsonArray, IsReadIfEachObjectHasALine) {
  const Imported log = imported(R"([
{"timestamp": 1767000000, "power_w": 1},
{"timestamp": 1767000001, "power_w": 2}
]
)");
  EXPECT_THAT(log.values(Metric::power_w), ElementsAre(1, 2));
}

}  // namespace
}  // namespace gputape::importers

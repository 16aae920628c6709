// Headers that people write themselves, and --columns in their place.

#include "importers/fixtures.hpp"
#include "importers/rows/stated_columns.hpp"

namespace gputape::importers {
namespace {

using enum Metric;
using testing::Not;

// Two rows, a second apart, with the same cells after their time.
Imported under(std::string_view names, std::string_view cells, ImportOptions options = {}) {
  return imported(fmt::format("timestamp,{0}\n{2},{1}\n{3},{1}\n", names, cells, at(0), at(1000)),
                  std::move(options));
}

TEST(OwnHeader, ANameIsItsWordsAndAUnit) {
  struct DiagnosisInput {
    Metric metric;
    const char* cell;
    double value;
    const char* names;
  };
  for (const DiagnosisInput& of : std::vector<DiagnosisInput>{
           {utilization_pct, "88", 88,
            "gpu_util_pct,Utilization,GPU Utilization (%),util_gpu,GPU_Util%,gpuUtil,gpu_usage,"
            "gpu_load,gpu_percent,gpu_busy_pct,sm_util"},
           {utilization_pct, "0.88", 88, "gpu_util_ratio"},
           {memory_busy_pct, "40", 40, "mem_util_pct,util_mem,GPU Memory Utilization (%)"},
           {memory_used_mib, "12000", 12000,
            "mem_used_MB,Memory Used (MB),memoryUsedMiB,GPU Memory (MB),vram_mib,gpu_used_mb,"
            "mem_used,gpu_ram_used_mb,Memory Usage [MiB]"},
           {memory_used_mib, "1.5", 1536, "vram_used_gb,memory.used_GB,Memory Used (GB)"},
           {memory_used_mib, "3145728", 3, "gpu_mem_used_bytes"},
           {memory_total_mib, "24576", 24576, "mem_total_mib,Total Memory (MB),total_mb"},
           {memory_free_mib, "100", 100, "vram_free_mb"},
           {power_w, "250.5", 250.5, "power_draw_W,Power (W),power,gpu_pwr,watts,Power Usage"},
           {power_w, "250500", 250.5, "power_mW"},
           {power_limit_w, "300", 300, "power_cap_w,gpu_power_limit"},
           {temperature_c, "60", 60, "temp,temp_C,GPU Temperature (°C),tempC,gpu_temp_celsius"},
           {memory_temperature_c, "70", 70, "mem_temp_c"},
           {fan_pct, "30", 30, "fan,fan_speed_pct"},
           {sm_clock_mhz, "1100", 1100, "sm_mhz,clock_sm_mhz,graphics_clock,GPU Frequency (MHz)"},
           {memory_clock_mhz, "1593", 1593, "mem_mhz,mem_clock,mclk_mhz"},
           {sm_active_pct, "0.634", 63.4, "sm_active"},
           {tensor_active_pct, "19.6", 19.6, "tensor_active_percent"},
           {pcie_tx_mib_per_s, "3145728", 3, "pcie_tx_bytes_s,PCIe TX (bytes/s)"},
           {nvlink_rx_mib_per_s, "2", 2048, "nvlink_rx_gb_per_s"},
           {energy_j, "236748496900", 236748496.9, "energy_mj,total_energy_consumption_mJ"},
           {clock_event_reasons, "36", 36, "throttle_reasons"},
           {thermal_throttled_pct, "36", 100, "throttle_reasons"}}) {
    for (const std::string_view name : split(of.names, ',')) {
      const Imported log = under(name, of.cell);
      EXPECT_THAT(log.values(of.metric), ElementsAre(of.value, of.value)) << name;
      EXPECT_THAT(log.notes, Not(HasSubstr("Left out"))) << name;
    }
  }
}

TEST(OwnHeader, OfAScriptThatLogsTwoGpusIsReadWhole) {
  const Imported log = imported(
      "timestamp,gpu,power_w,temp_c,mem_used_mib,gpu_util_pct\n"
      "1772442000.174, 0, 496.1, 60, 12000, 88\n1772442000.174, 1, 505.4, 61, 11000, 87\n");
  EXPECT_THAT(log.utilization(), ElementsAre(88));
  EXPECT_THAT(log.values(memory_used_mib), ElementsAre(12000));
  EXPECT_THAT(log.values(temperature_c), ElementsAre(60));
  EXPECT_THAT(log.values(power_w, 2), ElementsAre(505.4));
  EXPECT_EQ(log.notes, "");
}

TEST(OwnHeader, WhatIsNotTheGpusIsNamedAndLeftOut) {
  for (const std::string name :
       {"cpu_util", "ram_used_mb", "loss", "step", "epoch", "cpu_temp_c", "sys_mem_used_mb",
        "fan_rpm", "temp_f", "max_power_w", "mem_allocated_mb", "tokens_per_s", "step_time_s",
        "power.max_limit [W]", "temperature.gpu.tlimit", "utilization.encoder [%]", "pstate"}) {
    const Imported log = under(name + ",memory.total", "50,9000");
    EXPECT_EQ(log.series.size(), 1U) << name;
    EXPECT_EQ(log.notes, fmt::format("Left out 1 column: \"{}\".", name));
  }
}

TEST(OwnHeader, AnAmbiguousNameIsNotGuessed) {
  for (const std::string name : {"memory", "gpu_mem", "memory_usage", "mem_used_pct", "load",
                                 "usage", "energy", "pcie_tx", "throttle", "clock"}) {
    const Imported log = under("gpu_temp," + name, "60,50");
    EXPECT_EQ(log.series.size(), 1U) << name;
    EXPECT_THAT(log.notes, HasSubstr(fmt::format("of unclear meaning: \"{}\"", name)));
    EXPECT_THAT(log.notes, HasSubstr("--columns"));
  }
  EXPECT_THAT(refusal("time,memory\n10:00:00,50\n"), HasSubstr("\"time,memory\"; log"));
}

TEST(OwnHeader, AReadingAmongTheHostsIsNotTakenForTheGpus) {
  const Imported mixed = under("cpu_pct,mem_used_mb,gpu_util,temp_c", "5,64000,88,60");
  EXPECT_THAT(mixed.values(memory_used_mib), IsEmpty());
  EXPECT_THAT(mixed.values(temperature_c), ElementsAre(60, 60));
  EXPECT_THAT(mixed.notes, HasSubstr("unclear meaning: \"mem_used_mb\""));
  for (const char* names : {"cpu_pct,ram_used_mb,mem_used_mb", "gpu_util,mem_used_mb,vram_used_mb",
                            "cpu_percent,memory_used,gpu_memory_used_mb"}) {
    EXPECT_THAT(under(names, "5,64000,900").values(memory_used_mib), ElementsAre(900, 900))
        << names;
  }
  EXPECT_THAT(under("cpu,gpu,gpu_temp", "5,88,60").notes, HasSubstr("unclear meaning: \"gpu\""));
}

TEST(OwnHeader, AnAssumedUnitIsTold) {
  EXPECT_THAT(under("mem_used", "900").notes, HasSubstr("\"mem_used\" are taken as MiB"));
  EXPECT_THAT(under("sm_active", "0.5").notes, HasSubstr("\"sm_active\" are taken as ratios"));
  EXPECT_THAT(under("gpu_util", "0.85").notes, HasSubstr("never over 1"));
  EXPECT_EQ(under("gpu_util", "85.5").notes, "");
}

TEST(OwnHeader, ThousandsAreToldFromFractionsAsUnderNvidiaSmisNames) {
  const auto used_mib = [](const Imported& log) { return log.values(memory_used_mib).at(0); };
  EXPECT_EQ(used_mib(under("mem_used_MB,power_w", "\"12,000\",250.5")), 12000);
  EXPECT_EQ(used_mib(under("mem_used_MB,power_w", "479.125,250")), 479);
  EXPECT_EQ(used_mib(under("mem_used_GB,power_w", "1.500,250")), 1536);
  EXPECT_EQ(used_mib(imported("time;mem_used_MB;power_w\n" + at(0) + ";12.000;250,5\n")), 12000);
}

TEST(OwnHeader, AnIndexThatMayBeSomethingElseIsTold) {
  for (const std::string name : {"gpu", "idx", "index"}) {
    EXPECT_EQ(under(name + ",temp_c", "15,60").notes, "");
    EXPECT_THAT(under(name + ",temp_c", "85,60").notes,
                HasSubstr(fmt::format("\"{}\" is taken as the GPU's index", name)));
  }
  EXPECT_EQ(under("index,temperature.gpu", "85,60").notes, "");
}

TEST(OwnHeader, NamesItsGpusInAnyWay) {
  const std::string uuid = "GPU-00000000-0000-0000-0000-00000000000";
  for (const auto& [name, before] :
       std::vector<std::pair<std::string, std::string>>{{"gpu", ""},
                                                        {"GPU ID", ""},
                                                        {"gpu_idx", "GPU "},
                                                        {"device", "cuda:"},
                                                        {"gpu_id", uuid}}) {
    const Imported log =
        imported(fmt::format("time,{0},util\n{2},{1}3,10\n{2},{1}5,20\n", name, before, at(0)));
    EXPECT_THAT(log.utilization(2), ElementsAre(20)) << name;
    EXPECT_EQ(log.gpu(2).index, before == uuid ? std::nullopt : std::optional(5));
    EXPECT_EQ(log.gpu(2).uuid, before == uuid ? uuid + "5" : "");
    EXPECT_EQ(log.notes, "");
  }
  EXPECT_EQ(under("gpu,util", "Tesla T4,5").gpu().name, "Tesla T4");
  EXPECT_EQ(under("gpu,gpu_model,util", "0,Tesla T4,5").gpu().name, "Tesla T4");
}

TEST(OwnHeader, ALineMayHoldSeveralGpus) {
  const Imported log = under("gpu0_util,gpu2_util,gpu0_temp,GPU 2 Temp (C)", "10,20,50,60");
  ASSERT_EQ(log.report.gpus, 2U);
  EXPECT_EQ(log.gpu(2).index, 2);
  EXPECT_THAT(log.utilization(1), ElementsAre(10, 10));
  EXPECT_THAT(log.values(temperature_c, 2), ElementsAre(60, 60));
  EXPECT_THAT(log.times(2), ElementsAre(0, 1000));
  EXPECT_EQ(log.notes, "");
}

TEST(OwnHeader, TimesMayCountFromTheStart) {
  for (const char* log : {"t_s,util\n40000,5\n40002,6\n", "Time (s),util\n0.5,5\n2.5,6\n",
                          "elapsed_ms,util\n0,5\n2000,6\n", "ts,util\n1772442000,5\n1772442002,6\n",
                          "time_s,util\n1772442000,5\n1772442002,6\n"}) {
    EXPECT_THAT(imported(log).times(), ElementsAre(0, 2000)) << log;
  }
  EXPECT_EQ(imported("timestamp_utc,util\n2024-03-14 10:00:00,5\n", in_zone("+05:00")).start(),
            "2024-03-14T10:00:00.000Z");
}

TEST(OwnHeader, OneWordIsAHeaderOnlyAboveARow) {
  EXPECT_THAT(imported("Utilization\n5\n6\n", every(1000)).utilization(), ElementsAre(5, 6));
  const Imported log = imported(fmt::format(
      "GPU utilization\ntimestamp,util\n{},5\nPower\n{{\"temp\":0.7}}\n{},6\n", at(0), at(1000)));
  EXPECT_THAT(log.utilization(), ElementsAre(5, 6));
  EXPECT_THAT(log.notes, HasSubstr("Skipped 3 lines"));
}

TEST(OwnHeader, ARunMayBeAppendedToACutRow) {
  const std::string header = "ts,gpu_util,temp_c\n";
  const Imported log =
      imported(fmt::format("{0}{1},5,60\n{2},9{0}{3},6,61\n", header, at(0), at(500), at(1000)));
  EXPECT_THAT(log.utilization(), ElementsAre(5, 6));
  EXPECT_EQ(log.notes, "Skipped 1 row cut short (line 3).");
}

TEST(GraphicsClock, StandsInForTheSmClock) {
  const char* name = "clocks.current.graphics [MHz]";
  EXPECT_THAT(under(name, "1100").values(sm_clock_mhz), ElementsAre(1100, 1100));
  const Imported both = under(fmt::format("{},clocks.sm", name), "1100,1200");
  EXPECT_THAT(both.values(sm_clock_mhz), ElementsAre(1200, 1200));
  EXPECT_THAT(both.notes, HasSubstr(name));
  const Imported stated =
      imported(at(0) + ", 1100\n", with_columns("timestamp,clocks.current.graphics"));
  EXPECT_THAT(stated.values(sm_clock_mhz), ElementsAre(1100));
}

TEST(StatedColumns, WinOverAHeader) {
  const ImportOptions options = with_columns("timestamp,gpu_mem_used_gib,,power.draw");
  const Imported log = under("memory,temp,power_w", "1.5,60,250", options);
  EXPECT_THAT(log.values(memory_used_mib), ElementsAre(1536, 1536));
  EXPECT_THAT(log.values(temperature_c), IsEmpty());
  EXPECT_EQ(log.notes, "");
  // Also over one that is too short for its rows.
  EXPECT_EQ(under("power_w", "1.5,60,250", options).series, log.series);
}

TEST(StatedColumns, StandInForTheFirstHeaderOnly) {
  const Imported log =
      imported(fmt::format("{},1\ntime,temp\n{},2\ntime,temp\n{},3\ntime,fan.speed\n{},4\n", at(0),
                           at(1000), at(2000), at(3000)),
               with_columns("timestamp,utilization.gpu"));
  EXPECT_THAT(log.utilization(), ElementsAre(1, 2, 3));
  EXPECT_THAT(log.values(fan_pct), ElementsAre(4));
  EXPECT_EQ(log.notes,
            "Rows under another header are read by that header, not by --columns (line 6).");
}

TEST(StatedColumns, ThatDoNotFitGiveWayWithANote) {
  const Imported log = under("util,temp", "5,60", with_columns("timestamp,power.draw"));
  EXPECT_THAT(log.utilization(), ElementsAre(5, 5));
  EXPECT_EQ(log.notes, "--columns is ignored: the log's rows do not fit its 2 names.");
}

}  // namespace
}  // namespace gputape::importers

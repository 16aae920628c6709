#include <gmock/gmock.h>

#include "analysis/summarize.hpp"
#include "base/text.hpp"
#include "support/made_tape.hpp"
#include "views/export/csv.hpp"
#include "views/text/summary_text.hpp"

namespace gputape::views {
namespace {

using enum Metric;
using testing::HasSubstr;
using testing::Not;

std::string text_of(MadeTape& tape, const TextStyle& style) {
  analysis::TapeSet tapes = tape_set(tape.reader());
  return summary_text(analysis::summarize(tapes, {}, kSparklineBuckets), style);
}

void add_busy_gpu(MadeTape& tape, SourceId source) {
  tape.gpu(std::to_string(source));
  tape.constant(source, job_memory_mib, 141'000);
  tape.constant(source, utilization_pct, 100);
  tape.constant(source, power_w, 1200);
  tape.constant(source, temperature_c, 100);
}

TEST(SummaryText, EightGpusFitOneScreenAtAnyWidth) {
  MadeTape tape(2000);
  for (SourceId source = 1; source <= 8; ++source) add_busy_gpu(tape, source);
  for (const size_t columns : {40, 60, 80, 120}) {
    const std::string text = text_of(tape, {columns, false, true});
    const auto lines = split(text, '\n');
    EXPECT_LE(lines.size(), 24) << text;
    for (const std::string_view line : lines) EXPECT_LE(display_width(line), columns) << line;
  }
}

TEST(SummaryText, FoldsUnusedGpusIntoOneLine) {
  MadeTape tape(2000);
  add_busy_gpu(tape, 1);
  for (const char* uuid : {"B", "C"}) tape.gpu(uuid).used_by_job = false;
  EXPECT_THAT(text_of(tape, {}), HasSubstr("\nNot used by the job: GPU 1, 2\n"));
}

TEST(SummaryText, UsersTextCannotCommandTheTerminal) {
  MadeTape tape(2000);
  tape.gpu("A").name = "\x1b[2J";
  Job job;
  job.command = {"echo", "\x1b]0;title\a\r"};
  tape.writer.write(job);
  tape.writer.write(Event{5, "xid", 1, "\x1b[31m"});
  const std::string text = text_of(tape, {});
  EXPECT_EQ(text.find_first_of("\x1b\a\r"), std::string::npos) << text;
}

TEST(SummaryText, UnknownIsNotShownAsZero) {
  MadeTape tape(2000);
  tape.gpu("A").missing[utilization_pct] = "not supported";
  const std::string text = text_of(tape, {});
  EXPECT_THAT(text, HasSubstr("Utilization  unknown (not supported)"));
  EXPECT_THAT(text, Not(HasSubstr("0%")));
}

TEST(Sparkline, KeepsASpikeAndShowsAGap) {
  analysis::Buckets curve(memory_used_mib, {0, 3999}, 40);
  curve.add({0, 1999}, 0);
  curve.add({1500, 1500}, 100);
  curve.add({3000, 3999}, 57);
  EXPECT_EQ(sparkline(curve, 4, Plotted::highest, 100, {}), "_# =");
}

TEST(CsvCell, IsNeverAFormula) {
  EXPECT_EQ(csv_cell("node1"), "node1");
  EXPECT_EQ(csv_cell("=1+1"), "'=1+1");
  EXPECT_EQ(csv_cell(" @x"), "' @x");
  EXPECT_EQ(csv_cell("a,\"b\"\n"), "\"a,\"\"b\"\"\\x0a\"");
}

}  // namespace
}  // namespace gputape::views

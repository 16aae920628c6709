#include "analysis/figures/code_table.hpp"

#include "analysis/stacks/code_lines.hpp"
#include "analysis/stacks/groups.hpp"
#include "analysis/stacks/sites.hpp"

namespace gputape::analysis {
namespace {

Fields frame_fields(const Frame& frame) {
  return {text_field("file", frame.file),
          integer_field("line", frame.line > 0 ? std::optional(frame.line) : std::nullopt),
          text_field("function", frame.function)};
}

Field frame_field(const Frame& frame) { return object_field({}, "frame", frame, frame_fields); }

Field line_field(const CodeLine& line) {
  return parent_field({}, Field::Type::object, "code_line", [&line] {
    return joined({frame_fields(line.frame),
                   {text_or_null_field("call", line.frame.call),
                    text_field("activity", activity_name(line.activity))
                        .such_as("python gpu_wait loader save load logger collective import "
                                 "compile blocked serving"),
                    number_field("host_pct", line.host_pct, "%"),
                    number_field("idle_gpu_s", line.idle_gpu_s, "s"),
                    integer_field("samples", line.samples)}});
  });
}

Field member_field(const StackGroup::Process& process) {
  return parent_field({}, Field::Type::object, "python_process", [&process]() -> Fields {
    return {text_or_null_field("host", process.host), integer_field("pid", process.pid),
            integer_field("rank", process.rank),
            number_field("time_s", to_seconds(process.seen_ms), "s")};
  });
}

Field ranks_field(const StackGroup& group) {
  const auto members = [&group] {
    std::set<int> ranks;
    for (const StackGroup::Process& process : group.processes) {
      if (process.rank && !is_in_worker_loop(group.frames)) ranks.insert(*process.rank);
    }
    Fields fields;
    for (const int rank : ranks) fields.push_back(integer_field({}, rank));
    return fields;
  };
  return integers_field("ranks", blank_item<std::vector<int>>()).with(&Field::members, members);
}

Field group_field(const StackGroup& group) {
  return parent_field({}, Field::Type::object, "stack_group", [&group]() -> Fields {
    return {ranks_field(group), list_field("processes", group.processes, member_field),
            list_field("frames", group.frames, frame_field)};
  });
}

}  // namespace

Field location_field(const std::optional<Frame>& location) {
  return object_field("location", "location", location, frame_fields);
}

Field stacks_field(const std::vector<StackGroup>& groups) {
  return list_field("stacks", groups, group_field);
}

Fields code_fields(const Summary& summary) {
  const auto& code = summary.verdict.code;
  const auto& lines = code ? *code : blank_item<std::vector<CodeLine>>();
  return {null_unless(code.has_value(), list_field("code", lines, line_field))
              .with(&Field::has_figures, false),
          text_or_null_field("code_missing", why_no_code(summary))};
}

}  // namespace gputape::analysis

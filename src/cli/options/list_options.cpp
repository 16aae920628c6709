#include "cli/options/list_options.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/output/output_kind.hpp"
#include "os/files/output_file.hpp"
#include "os/system/clock.hpp"
#include "tape/folder.hpp"

namespace gputape::cli {

ListOptions::ListOptions(Options& options) {
  options.operands(paths_);
  options.each(
      "--since", "TIME", "only the last 7d or 12h, or from a time such as 2026-01-05",
      [this](const std::string& text) {
        // A bare 7 would be seconds.
        if (parse_number<double>(trim(text)))
          throw UsageError("--since takes a time with its unit, such as 7d, not \"" + text + '"');
        since_.emplace("--since", text);
      });
  options.value("--json", "FILE", json_, "write the list as JSON; - is standard output");
  options.value("--csv", "FILE", csv_, "write it as CSV");
}

void ListOptions::check() const {
  if (json_ && json_ == csv_)
    throw UsageError("--json and --csv name " + *json_ + "; give each a file of its own");
  if (json_) check_replaceable({"--json", OutputKind::list_json, "read"}, *json_, paths_);
  if (csv_) check_replaceable({"--csv", OutputKind::list_csv, "read"}, *csv_, paths_);
}

std::vector<std::string> ListOptions::paths() const {
  return paths_.empty() ? std::vector<std::string>{tape::usual_tape_folder()} : paths_;
}

std::optional<Millis> ListOptions::since_unix_ms() const {
  if (!since_) return std::nullopt;
  const Millis now_ms = os::unix_now_ms();
  return since_->length_ms() ? now_ms - *since_->length_ms() : since_->unix_ms({0, now_ms});
}

void ListOptions::write(const Writer& as_text, const Writer& as_json, const Writer& as_csv) const {
  const auto write_to = [](const std::string& path, const Writer& writer) {
    os::OutputFile file(path);
    writer([&](std::string_view text) { file.write(text); });
    file.commit();
  };
  const auto is_printed = [](const auto& path) { return path == "-" || path == "/dev/stdout"; };
  if (!is_printed(json_) && !is_printed(csv_)) write_to("-", as_text);
  if (json_) write_to(*json_, as_json);
  if (csv_) write_to(*csv_, as_csv);
}

void add_tag_option(Options& options, std::map<std::string, std::string>& tags,
                    const std::string& help) {
  options.each("--tag", "KEY=VALUE", help, [&tags](const std::string& text) {
    const size_t equals = text.find('=');
    if (equals == 0 || equals == std::string::npos)
      throw UsageError("--tag takes KEY=VALUE, such as lr=3e-4, not \"" + text + "\"");
    tags[text.substr(0, equals)] = text.substr(equals + 1);
  });
}

}  // namespace gputape::cli

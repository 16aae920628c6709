#pragma once

#include "cli/options/moment.hpp"
#include "cli/options/options.hpp"
#include "views/json/text_sink.hpp"

namespace gputape::cli {

// What `runs` and `usage` share: their inputs, --since, --json and --csv.
class ListOptions {
 public:
  using Writer = std::function<void(const views::TextSink&)>;

  explicit ListOptions(Options& options);

  // Throws UsageError.
  void check() const;

  // With none given, the usual folder.
  std::vector<std::string> paths() const;
  std::optional<Millis> since_unix_ms() const;

  // The text goes to standard output, unless a file does.
  void write(const Writer& as_text, const Writer& as_json, const Writer& as_csv) const;

 private:
  std::vector<std::string> paths_;
  std::optional<Moment> since_;
  std::optional<std::string> json_;
  std::optional<std::string> csv_;
};

void add_tag_option(Options& options, std::map<std::string, std::string>& tags,
                    const std::string& help);

}  // namespace gputape::cli

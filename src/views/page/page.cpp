#include "views/page/page.hpp"

#include <fmt/format.h>

#include "views/page/assets.hpp"
#include "views/page/flame.hpp"

namespace gputape::views {
namespace {

// With no "<" in it, no text can end the element that holds the data.
std::string inside_script(std::string_view json) {
  std::string safe;
  safe.reserve(json.size());
  for (const char letter : json) {
    if (letter == '<') {
      safe += "\\u003c";
    } else {
      safe += letter;
    }
  }
  return safe;
}

std::string page_with(std::string_view data_json) {
  return fmt::format(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'">
<link rel="icon" href="data:,">
<title>gputape</title>
<style>{}{}</style>
</head>
<body class="gputape">
<noscript>This page needs JavaScript. `gputape report` prints the same summary as text.</noscript>
<script type="application/json" id="data">{}</script>
<script type="module">{}</script>
</body>
</html>
)",
                     kChartStyle, kPageStyle, inside_script(data_json), kPageScript);
}

}  // namespace

std::string whole_json(analysis::TapeSet& tapes, const analysis::Summary& summary) {
  // It cannot ask for more when it is zoomed, so it has several times what a screen shows.
  constexpr size_t kBuckets = 6000;
  const TimeRange range = summary.range.shifted(tapes.started_unix_ms());
  return fmt::format(R"({{"report":{},"charts":{},"flame":{}}})", report_json(summary),
                     charts_json(&tapes, {range, range, kBuckets}), flame_json(summary));
}

std::string report_html(analysis::TapeSet& tapes, const analysis::Summary& summary) {
  return page_with(whole_json(tapes, summary));
}

std::string served_html() { return page_with("null"); }

}  // namespace gputape::views

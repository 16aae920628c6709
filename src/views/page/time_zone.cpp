#include "views/page/time_zone.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "os/system/clock.hpp"

namespace gputape::views {
namespace {

// The range's start, and the first instant after each change of the clocks.
std::vector<Millis> zone_starts(TimeRange range) {
  // No zone changes twice in a day. A damaged log may span ages.
  const Millis stride_ms = std::max<Millis>(86'400'000, range.length_ms() / 1000);
  std::vector<Millis> starts{range.from_ms};
  for (Millis from_ms = range.from_ms; from_ms < range.to_ms; from_ms += stride_ms) {
    const Millis offset_ms = os::local_offset_ms(from_ms);
    TimeRange around{from_ms, std::min(from_ms + stride_ms, range.to_ms)};
    if (os::local_offset_ms(around.to_ms) == offset_ms) continue;
    while (around.length_ms() > 1) {
      const Millis middle_ms = around.from_ms + around.length_ms() / 2;
      (os::local_offset_ms(middle_ms) == offset_ms ? around.from_ms : around.to_ms) = middle_ms;
    }
    starts.push_back(around.to_ms);
  }
  return starts;
}

std::string zone_name_at(Millis unix_ms) {
  const Millis minutes = os::local_offset_ms(unix_ms) / 60'000;
  const std::string offset = minutes == 0
                                 ? "UTC"
                                 : fmt::format("UTC{}{:02}:{:02}", minutes < 0 ? '-' : '+',
                                               std::abs(minutes) / 60, std::abs(minutes) % 60);
  // Many zones have no letters of their own, but go by "+04" or the like.
  const std::string letters = printable(os::local_time(unix_ms, "%Z"));
  const bool adds_nothing = letters.find_first_not_of("+-0123456789") == std::string::npos;
  return adds_nothing || letters == offset ? offset : fmt::format("{} ({})", letters, offset);
}

}  // namespace

OrderedJson zones_json(TimeRange range) {
  OrderedJson zones = OrderedJson::array();
  for (const Millis from_ms : zone_starts(range))
    zones.push_back({{"from_ms", from_ms}, {"offset_ms", os::local_offset_ms(from_ms)}});
  return zones;
}

std::string zone_names(TimeRange range) {
  std::vector<std::string> names;
  for (const Millis from_ms : zone_starts(range)) {
    std::string name = zone_name_at(from_ms);
    if (std::find(names.begin(), names.end(), name) == names.end())
      names.push_back(std::move(name));
  }
  return join(names, ", then ");
}

}  // namespace gputape::views

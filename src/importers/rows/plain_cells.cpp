#include "importers/rows/plain_cells.hpp"

#include <cstring>

#include "importers/input/cells.hpp"

namespace gputape::importers {
namespace {

// Not a quote, a space of any kind, or a part of a character that may be one.
bool is_plain_edge(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return byte > '"' && byte < 0x80;
}

}  // namespace

PlainCells::PlainCells(const Layout& layout) {
  if (layout.dialect != Dialect::csv || layout.separator != ',' || layout.wrapped) return;
  places_.resize(layout.width);
  for (const MetricColumn& column : layout.metrics) {
    if (column.form != CellForm::quantity || column.factor != 1) continue;
    // Whether these are ratios after all is judged from each number.
    if (column.guess == UnitGuess::percent) continue;
    const MetricInfo& metric = info(column.metric);
    places_[column.place] = {true, metric.decimals, to_stored(column.metric, metric.lowest).value(),
                             to_stored(column.metric, metric.highest).value(), metric.unit};
  }
}

// Returns the cell's end, or null if it is not digits with all the metric's decimals or none, and
// perhaps its unit.
inline const char* PlainCells::read_number(const char* at, const char* end, Place& place) {
  constexpr std::ptrdiff_t kMostDigits = 13;
  const char* const begin = at;
  std::uint64_t number = 0;
  for (; at != end && is_digit(*at); ++at) number = number * 10 + static_cast<unsigned>(*at - '0');
  if (at == begin || at - begin > kMostDigits) return nullptr;
  if (place.decimals > 0) {
    const bool has_point = end - at > place.decimals && *at == '.';
    at += has_point ? 1 : 0;
    for (int i = 0; i < place.decimals; ++i) {
      if (has_point && !is_digit(*at)) return nullptr;
      number = number * 10 + (has_point ? static_cast<unsigned>(*at++ - '0') : 0);
    }
  }
  if (at != end && *at == ' ' && !place.unit.empty()) {
    ++at;
    for (const char letter : place.unit) {
      if (at == end || *at != letter) return nullptr;
      ++at;
    }
  }
  const auto stored = static_cast<Stored>(number);
  if ((at != end && *at != ',') || stored < place.lowest || stored > place.highest) return nullptr;
  place.number = stored;
  return at;
}

bool PlainCells::split(std::string_view line, std::vector<std::string_view>& cells) {
  cells.resize(places_.size());
  std::string_view* cell = cells.data();
  const char* at = line.data();
  const char* const end = at + line.size();
  for (Place& place : places_) {
    if (at != end && *at == ' ') ++at;
    place.number = kNoNumber;
    const char* stop = place.is_numeric ? read_number(at, end, place) : nullptr;
    if (stop == nullptr) {
      stop = static_cast<const char*>(std::memchr(at, ',', static_cast<size_t>(end - at)));
      if (stop == nullptr) stop = end;
      if (stop != at && !(is_plain_edge(*at) && is_plain_edge(stop[-1]))) return false;
    }
    *cell++ = {at, stop};
    if (stop == end) return &place == &places_.back();
    at = stop + 1;
  }
  return false;
}

}  // namespace gputape::importers

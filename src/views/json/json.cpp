#include "views/json/json.hpp"

#include <cmath>
#include <utility>

#include "base/text.hpp"

namespace gputape::views {
namespace {

std::string indented(const OrderedJson& value) {
  return value.dump(2, ' ', true, OrderedJson::error_handler_t::replace);
}

void write_nested(const OrderedJson& value, std::string_view new_line, const TextSink& write) {
  const std::string own = indented(value);
  for (const std::string_view line : split(own, '\n')) {
    if (line.data() != own.data()) write(new_line);
    write(line);
  }
}

}  // namespace

std::string json_text(const OrderedJson& value) { return indented(value) + "\n"; }

void write_json(const analysis::Fields& members, const TextSink& write) {
  std::string_view lead = "{\n  ";
  for (const analysis::Field& member : members) {
    if (member.is_null() && member.is_optional) continue;
    write(std::exchange(lead, ",\n  "));
    write(indented(member.key) + ": ");
    const bool is_list = !member.is_null() && member.type == analysis::Field::Type::list;
    const analysis::Fields items = is_list ? member.members() : analysis::Fields();
    if (items.empty()) write_nested(json_of(member), "\n  ", write);
    for (const analysis::Field& item : items) {
      write(&item == items.data() ? "[\n    " : ",\n    ");
      write_nested(json_of(item), "\n    ", write);
    }
    if (!items.empty()) write("\n  ]");
  }
  write("\n}\n");
}

OrderedJson json_number(std::optional<double> number) {
  if (!number) return nullptr;
  // Six decimals would leave little of a token's microjoules.
  double scale = 1e6;
  while (scale < 1e14 && std::abs(*number) * scale < 1e6) scale *= 10;
  const double rounded = std::round(*number * scale) / scale;
  if (std::abs(rounded) < 1e15 && rounded == std::floor(rounded)) return std::llround(rounded);
  return rounded;
}

OrderedJson json_text_or_null(std::string_view text) {
  return text.empty() ? OrderedJson() : OrderedJson(text);
}

OrderedJson json_of(const analysis::Fields& members) {
  OrderedJson object = OrderedJson::object();
  for (const analysis::Field& member : members) {
    if (!member.is_null() || !member.is_optional) object[std::string(member.key)] = json_of(member);
  }
  return object;
}

OrderedJson json_of(const analysis::Field& field) {
  if (field.is_null()) return nullptr;
  if (const auto* number = std::get_if<double>(&field.value)) return json_number(*number);
  if (const auto* text = std::get_if<std::string>(&field.value)) return *text;
  if (!field.members) return std::get<bool>(field.value);
  if (field.type != analysis::Field::Type::list) return json_of(field.members());
  OrderedJson list = OrderedJson::array();
  for (const analysis::Field& member : field.members()) list.push_back(json_of(member));
  return list;
}

}  // namespace gputape::views

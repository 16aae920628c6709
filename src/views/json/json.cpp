#include "views/json/json.hpp"

#include <cmath>

namespace gputape::views {

std::string json_text(const OrderedJson& value) {
  return value.dump(2, ' ', true, OrderedJson::error_handler_t::replace) + "\n";
}

OrderedJson json_number(std::optional<double> number) {
  if (!number) return nullptr;
  const double rounded = std::round(*number * 1e6) / 1e6;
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

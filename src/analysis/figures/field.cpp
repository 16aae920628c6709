#include "analysis/figures/field.hpp"

#include <cmath>

namespace gputape::analysis {

Field numeric_field(std::string_view key, Field::Type type, std::optional<double> value,
                    bool may_be_null, std::string_view unit) {
  Field field{key, type, {}, may_be_null, false, unit};
  if (value) field.value = std::round(*value * 1e6) / 1e6;
  return field;
}

Field boolean_field(std::string_view key, bool value) { return {key, Field::Type::boolean, value}; }

Field boolean_field(std::string_view key, std::optional<bool> value) {
  return null_unless(value.has_value(), boolean_field(key, value.value_or(false)));
}

Field text_field(std::string_view key, std::string_view text) {
  return {key, Field::Type::text, std::string(text)};
}

Field text_or_null_field(std::string_view key, std::string_view text) {
  return null_unless(!text.empty(), text_field(key, text));
}

Field parent_field(std::string_view key, Field::Type type, std::string_view definition,
                   std::function<Fields()> members) {
  Field field{key, type, true};
  field.definition = definition;
  field.members = std::move(members);
  return field;
}

Field null_unless(bool is_present, Field field) {
  field.may_be_null = true;
  if (!is_present) field.value = std::monostate();
  return field;
}

Field map_field(std::string_view key, Field::Type of_values, std::function<Fields()> members) {
  return parent_field(key, Field::Type::map, {}, std::move(members))
      .with(&Field::blank, [of_values] { return Field{{}, of_values, {}}; })
      .with(&Field::has_figures, false);
}

Field texts_field(std::string_view key, const std::vector<std::string>& texts) {
  return list_field(key, texts, +[](const std::string& text) { return text_field({}, text); });
}

Field integers_field(std::string_view key, const std::vector<int>& integers) {
  return list_field(key, integers, +[](const int& integer) { return integer_field({}, integer); });
}

Field integers_field(std::string_view key, const std::vector<size_t>& integers) {
  return list_field(
      key, integers, +[](const size_t& integer) { return integer_field({}, integer); });
}

Fields joined(std::initializer_list<Fields> parts) {
  Fields all;
  for (const Fields& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

}  // namespace gputape::analysis

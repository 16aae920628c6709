#pragma once

// What the table of figures is made of.

#include <concepts>
#include <functional>
#include <span>
#include <variant>
#include <vector>

#include "model/metric.hpp"

namespace gputape::analysis {

// What a number rests on, besides a whole recording.
struct Basis {
  bool marks = false;
  bool every_node = false;
  std::optional<Metric> readings = std::nullopt;  // of its GPUs; energy_j for any way to energy
};

struct Field;
using Fields = std::vector<Field>;

// One entry of the summary: its value, and what holds for it in any summary. A field's members are
// made only when they are asked for, and refer to the summary.
struct Field {
  enum class Type : std::uint8_t {
    boolean,
    integer,
    number,
    text,
    time,
    version,
    scalar,
    object,
    map,
    list
  };

  std::string_view key;
  Type type{};
  std::variant<std::monostate, bool, double, std::string> value;  // true if it has members
  bool may_be_null = false;
  bool is_optional = false;  // it is left out, and not null

  std::string_view unit = {};
  std::string_view method = {};
  Basis basis = {};  // of its members too, as are the next two
  bool is_more_better = false;
  std::string_view why_null = {};

  // How a figure's name goes through it.
  bool is_implied = false;  // its key may be left out
  bool is_of_gpus = false;  // a list by the GPUs' positions
  bool is_by_name = false;  // a list or map whose members have keys of the user's
  bool has_figures = true;

  // For the schema.
  std::string_view definition = {};  // the name of an object's shape
  std::string_view examples = {};    // with spaces between

  std::function<Fields()> members = {};  // of a null object: those of a blank one
  std::function<Field()> blank = {};     // a member of a list or map

  bool is_null() const { return value.index() == 0; }

  // So that a row of the table is one expression.
  template <class Value>
  Field&& with(Value Field::* member, std::type_identity_t<Value> to) && {
    this->*member = std::move(to);
    return std::move(*this);
  }
  Field&& from(Basis of) && { return std::move(*this).with(&Field::basis, of); }
  Field&& such_as(std::string_view values) && {
    return std::move(*this).with(&Field::examples, values);
  }
};

// Numbers are rounded to six decimals.
Field numeric_field(std::string_view key, Field::Type type, std::optional<double> value,
                    bool may_be_null, std::string_view unit);

// Those that are given an optional may be null.
template <class Value>
Field number_field(std::string_view key, const Value& value, std::string_view unit = {}) {
  return numeric_field(key, Field::Type::number, value, !std::is_arithmetic_v<Value>, unit);
}

template <class Value>
Field integer_field(std::string_view key, const Value& value, std::string_view unit = {}) {
  return numeric_field(key, Field::Type::integer, value, !std::is_arithmetic_v<Value>, unit);
}

Field boolean_field(std::string_view key, bool value);
Field boolean_field(std::string_view key, std::optional<bool> value);
Field text_field(std::string_view key, std::string_view text);
// Null if it is empty.
Field text_or_null_field(std::string_view key, std::string_view text);

Field parent_field(std::string_view key, Field::Type type, std::string_view definition,
                   std::function<Fields()> members);
// Makes it one that may be null.
Field null_unless(bool is_present, Field field);

template <class Item>
const Item& blank_item() {
  static const Item blank{};
  return blank;
}

template <class Item>
Field object_field(std::string_view key, std::string_view definition, const Item& item,
                   Fields (*describe)(const Item&)) {
  return parent_field(key, Field::Type::object, definition,
                      [&item, describe] { return describe(item); });
}

template <class Item>
Field object_field(std::string_view key, std::string_view definition,
                   const std::optional<Item>& item, Fields (*describe)(const Item&)) {
  return null_unless(item.has_value(),
                     object_field(key, definition, item ? *item : blank_item<Item>(), describe));
}

template <class Item>
Field list_field(std::string_view key, std::span<const std::type_identity_t<Item>> items,
                 Field (*describe)(const Item&)) {
  const auto members = [items, describe] {
    Fields all;
    all.reserve(items.size());
    for (const Item& item : items) all.push_back(describe(item));
    return all;
  };
  return parent_field(key, Field::Type::list, {}, members).with(&Field::blank, [describe] {
    return describe(blank_item<Item>());
  });
}

// Keys that differ from run to run, each with a value of one type.
Field map_field(std::string_view key, Field::Type of_values, std::function<Fields()> members);

Field texts_field(std::string_view key, const std::vector<std::string>& texts);
Field integers_field(std::string_view key, const std::vector<int>& integers);
Field integers_field(std::string_view key, const std::vector<size_t>& integers);
// They would be gone by the time that the members are made.
Field texts_field(std::string_view key, std::vector<std::string>&& texts) = delete;
template <class Integer>
Field integers_field(std::string_view key, std::vector<Integer>&& integers) = delete;

Fields joined(std::initializer_list<Fields> parts);

}  // namespace gputape::analysis

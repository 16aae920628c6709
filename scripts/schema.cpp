// Prints docs/summary.schema.json, from the table of figures.

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "analysis/figures/table.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "os/files/output_file.hpp"

namespace gputape {
namespace {

using Json = nlohmann::ordered_json;

class Schema {
 public:
  Json whole() {
    const analysis::Summary blank;
    Json schema{{"$schema", "https://json-schema.org/draft/2020-12/schema"},
                {"title", "The summary of gputape"},
                {"description",
                 "summary.md says what each key means. Later releases may add keys, and values "
                 "beside the examples."}};
    schema.update(shape_of(analysis::summary_field(blank)));
    schema["$defs"] = definitions_;
    return schema;
  }

 private:
  Json reference_to(const analysis::Field& field) {
    Json shape = shape_of(field);
    if (field.definition.empty()) return shape;
    const std::string name(field.definition);
    if (definitions_.contains(name) && definitions_[name] != shape)
      throw Error("two shapes are called " + name);
    definitions_[name] = std::move(shape);
    return {{"$ref", "#/$defs/" + name}};
  }

  Json shape_of(const analysis::Field& field) {
    using enum analysis::Field::Type;
    if (field.type == version) return {{"const", static_cast<int>(std::get<double>(field.value))}};
    if (field.type == scalar) return {{"type", {"number", "string", "null"}}};
    static const std::map<analysis::Field::Type, std::string> kNames{
        {boolean, "boolean"}, {integer, "integer"}, {number, "number"}, {text, "string"},
        {time, "string"},     {object, "object"},   {map, "object"},    {list, "array"}};
    const std::string& name = kNames.at(field.type);
    Json shape{{"type", field.may_be_null && !field.is_optional ? Json::array({name, "null"})
                                                                : Json(name)}};
    if (field.type == time) shape["format"] = "date-time";
    if (!field.examples.empty()) shape["examples"] = split(field.examples, ' ');
    if (field.blank)
      shape[field.type == list ? "items" : "additionalProperties"] = reference_to(field.blank());
    if (field.type != object) return shape;
    shape["required"] = Json::array();
    for (const analysis::Field& member : field.members()) {
      if (!member.is_optional) shape["required"].push_back(member.key);
      shape["properties"][std::string(member.key)] = reference_to(member);
    }
    return shape;
  }

  Json definitions_;
};

// What holds no properties stands on one line.
std::string laid_out(const Json& value, const std::string& indent, bool is_open) {
  if (!value.is_structured()) return value.dump();
  is_open |= value.contains("properties");
  std::vector<std::string> parts;
  for (const auto& item : value.items()) {
    const bool has_shapes = item.key() == "properties" || item.key() == "$defs";
    parts.push_back((value.is_object() ? Json(item.key()).dump() + ": " : "") +
                    laid_out(item.value(), indent + "  ", has_shapes));
  }
  if (value.is_array()) return fmt::format("[{}]", join(parts, ", "));
  if (!is_open) return fmt::format("{{{}}}", join(parts, ", "));
  return fmt::format("{{\n{0}  {1}\n{0}}}", indent, join(parts, ",\n  " + indent));
}

}  // namespace
}  // namespace gputape

// NOLINTNEXTLINE(bugprone-exception-escape): its message is as good as any for a developer.
int main() {
  using namespace gputape;
  os::write_output("-", laid_out(Schema().whole(), "", true) + "\n");
}

// Strict reading of a JSON object: every error names the key at fault.
#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gputape::sim {

class JsonObject {
 public:
  JsonObject(const nlohmann::json& value, std::string path)
      : value_(&value), path_(std::move(path)) {
    if (!value.is_object()) {
      throw std::runtime_error((path_.empty() ? "top level" : path_) + ": expected an object");
    }
  }

  [[noreturn]] void fail(const std::string& key, const std::string& problem) const {
    throw std::runtime_error(path_of(key) + ": " + problem);
  }

  [[noreturn]] void fail_expecting(const std::string& key, const std::string& expected) const {
    const nlohmann::json& found = value_->at(key);
    fail(key, "expected " + expected + ", got " +
                  (found.is_structured() ? std::string("an ") + found.type_name() : found.dump()));
  }

  // Null where the key is absent.
  const nlohmann::json* find(const std::string& key) {
    known_keys_.push_back(key);
    const auto entry = value_->find(key);
    return entry == value_->end() ? nullptr : &*entry;
  }

  const nlohmann::json& require(const std::string& key) {
    const nlohmann::json* found = find(key);
    if (found == nullptr) fail(key, "is required");
    return *found;
  }

  double number(const std::string& key, double fallback, long long low, long long high) {
    const nlohmann::json* found = find(key);
    if (found == nullptr) return fallback;
    const double value = found->is_number() ? found->get<double>() : std::nan("");
    if (std::isnan(value) || value < static_cast<double>(low) ||
        value > static_cast<double>(high)) {
      fail_expecting(key, "a number from " + std::to_string(low) + " to " + std::to_string(high));
    }
    return value;
  }

  int integer(const std::string& key, int fallback, int low, int high) {
    const double value = number(key, fallback, low, high);
    if (value != std::floor(value)) fail_expecting(key, "a whole number");
    return static_cast<int>(value);
  }

  bool flag(const std::string& key, bool fallback) {
    const nlohmann::json* found = find(key);
    if (found != nullptr && !found->is_boolean()) fail_expecting(key, "true or false");
    return found == nullptr ? fallback : found->get<bool>();
  }

  std::string text(const std::string& key, std::string_view fallback = {}) {
    const nlohmann::json* found = find(key);
    if (found != nullptr && !found->is_string()) fail_expecting(key, "a string");
    return found == nullptr ? std::string(fallback) : found->get<std::string>();
  }

  // The names are in the order of the enumeration; the first is the default.
  template <typename Enum>
  Enum choice(const std::string& key, std::initializer_list<std::string_view> names) {
    const auto* match = std::find(names.begin(), names.end(), text(key, *names.begin()));
    if (match != names.end()) return static_cast<Enum>(match - names.begin());
    std::string listed;
    for (const std::string_view name : names)
      listed.append(listed.empty() ? "" : ", ").append(name);
    fail_expecting(key, "one of " + listed);
  }

  std::vector<std::string> texts(const std::string& key) {
    std::vector<std::string> result;
    for (const nlohmann::json& item : array(key)) {
      if (!item.is_string()) fail(key, "expected a list of strings");
      result.push_back(item.get<std::string>());
    }
    return result;
  }

  std::vector<JsonObject> objects(const std::string& key) {
    std::vector<JsonObject> result;
    for (const nlohmann::json& item : array(key)) {
      result.emplace_back(item, path_of(key) + "[" + std::to_string(result.size()) + "]");
    }
    return result;
  }

  // To be called once every key that the object may have has been asked for.
  void reject_unknown_keys() const {
    for (const auto& entry : value_->items()) {
      if (std::find(known_keys_.begin(), known_keys_.end(), entry.key()) == known_keys_.end()) {
        fail(entry.key(), "unknown key");
      }
    }
  }

 private:
  std::string path_of(const std::string& key) const {
    return path_.empty() ? key : path_ + "." + key;
  }

  const nlohmann::json::array_t& array(const std::string& key) {
    static const nlohmann::json::array_t empty;
    const nlohmann::json* found = find(key);
    if (found != nullptr && !found->is_array()) fail_expecting(key, "a list");
    return found == nullptr ? empty : found->get_ref<const nlohmann::json::array_t&>();
  }

  const nlohmann::json* value_;
  std::string path_;
  std::vector<std::string> known_keys_;
};

}  // namespace gputape::sim

#include "importers/formats/json_record.hpp"

#include <nlohmann/json.hpp>

#include <cstdint>

#include "base/text.hpp"

namespace gputape::importers {
namespace {

// Fills in a record without building a document, and reuses its strings.
class RecordFiller final : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit RecordFiller(JsonRecord& record) : record_(record) {}

  size_t size() const { return size_; }

  bool key(std::string& name) override {
    if (depth_ != 1) return true;
    if (++size_ > record_.keys.size()) {
      record_.keys.resize(size_);
      record_.cells.resize(size_);
    }
    record_.keys[size_ - 1] = name;
    return take("");
  }

  bool null() override { return take(""); }
  bool boolean(bool value) override { return take(value ? "true" : "false"); }
  bool number_integer(std::int64_t value) override { return take(std::to_string(value)); }
  bool number_unsigned(std::uint64_t value) override { return take(std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& text) override { return take(text); }
  bool string(std::string& text) override { return take(text); }
  bool binary(binary_t& /*bytes*/) override { return false; }

  bool start_object(size_t /*size*/) override { return ++depth_ <= kDeepest; }
  bool start_array(size_t /*size*/) override { return depth_ > 0 && start_object(0); }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return end_object(); }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::detail::exception& /*error*/) override {
    return false;
  }

 private:
  static constexpr int kDeepest = 64;

  bool take(std::string_view cell) {
    if (depth_ == 1) record_.cells[size_ - 1] = cell;
    return depth_ > 0;
  }

  JsonRecord& record_;
  size_t size_ = 0;
  int depth_ = 0;
};

bool fill_record(JsonRecord& record, std::string_view line) {
  RecordFiller filler(record);
  const bool is_object = nlohmann::json::sax_parse(line.begin(), line.end(), &filler);
  record.keys.resize(filler.size());
  record.cells.resize(filler.size());
  return is_object;
}

// Python writes these for numbers that JSON does not have.
std::string with_nulls(std::string line) {
  for (const std::string_view word : {"NaN", "-Infinity", "Infinity"}) {
    std::string mended;
    size_t from = 0;
    for (size_t at = line.find(word); at != std::string::npos; at = line.find(word, from)) {
      mended.append(line, from, at - from).append("null");
      from = at + word.size();
    }
    line = mended.append(line, from);
  }
  return line;
}

}  // namespace

bool JsonRecord::read(std::string_view line) {
  line = trim(line);
  if (line.ends_with(',')) line.remove_suffix(1);
  return fill_record(*this, line) ||
         (line.starts_with('{') && fill_record(*this, with_nulls(std::string(line))));
}

}  // namespace gputape::importers

#include "views/export/flat_csv.hpp"

#include "base/text.hpp"
#include "views/export/csv.hpp"

namespace gputape::views {

std::string csv_header(const OrderedJson& object) {
  std::vector<std::string> cells;
  for (const auto& item : object.items()) cells.push_back(csv_cell(item.key()));
  return join(cells, ",") + "\n";
}

std::string csv_row(const OrderedJson& object) {
  std::vector<std::string> cells;
  for (const OrderedJson& value : object) {
    cells.push_back(value.is_null()     ? ""
                    : value.is_string() ? csv_cell(value.get<std::string>())
                    : value.is_array()
                        ? csv_cell(shell_words(value.get<std::vector<std::string>>()))
                        : value.dump());
  }
  return join(cells, ",") + "\n";
}

}  // namespace gputape::views

#include "views/page/table_json.hpp"

namespace gputape::views {

OrderedJson table_json(std::string_view title, const Table& table) {
  OrderedJson columns = OrderedJson::array();
  std::vector<std::vector<std::string>> rows(table.rows().size());
  for (size_t i = 0; i < table.columns().size(); ++i) {
    const auto is_blank = [i](const auto& row) { return row[i].empty(); };
    if (std::all_of(table.rows().begin(), table.rows().end(), is_blank)) continue;
    columns.push_back(
        {{"title", table.columns()[i].title}, {"numeric", table.columns()[i].is_number}});
    for (size_t row = 0; row < rows.size(); ++row) rows[row].push_back(table.rows()[row][i]);
  }
  return {
      {"title", title}, {"columns", std::move(columns)}, {"rows", rows}, {"note", table.note()}};
}

std::string compact_json(const OrderedJson& value) {
  return value.dump(-1, ' ', true, OrderedJson::error_handler_t::replace);
}

}  // namespace gputape::views

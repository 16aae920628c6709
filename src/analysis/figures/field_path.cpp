#include "analysis/figures/field_path.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/mark_decoder.hpp"

namespace gputape::analysis {
namespace {

bool is_numeric(const Field& field) {
  using enum Field::Type;
  return field.type == number || field.type == integer || field.type == version;
}

// The fields on the way to the member of that key, the last first. Empty if there is none.
Fields way_to(const Field& parent, std::string_view key) {
  if (!parent.members || parent.type == Field::Type::list) return {};
  const Fields members = parent.members();
  for (const Field& member : members) {
    if (member.key == key && member.has_figures) return {member};
  }
  for (const Field& member : members) {
    Fields way = member.is_implied ? way_to(member, key) : Fields();
    if (way.empty()) continue;
    way.push_back(member);
    return way;
  }
  return {};
}

void offer_keys(const Field& parent, std::vector<std::string>& keys) {
  if (parent.type == Field::Type::map && parent.is_by_name) {
    keys.emplace_back("any name that the job counts, as in counts.tokens.per_s");
    return;
  }
  if (parent.type == Field::Type::map) keys.emplace_back("any metric, as in utilization_pct.mean");
  if (parent.type != Field::Type::object) return;
  for (const Field& member : parent.members()) {
    if (member.is_implied) {
      offer_keys(member, keys);
    } else if (member.has_figures && (member.members || is_numeric(member))) {
      keys.emplace_back(member.key);
    }
  }
}

class Walk {
 public:
  Walk(Field summary, std::string_view name)
      : path_{std::move(summary), {}, {}}, name_(name), rest_(name) {}

  FieldPath finish() && {
    while (!rest_.empty()) {
      if (path_.field.type == Field::Type::list || path_.field.is_by_name) {
        step_into_list();
      } else {
        step_into_object();
      }
    }
    if (path_.field.members) refuse("is not one figure");
    if (!is_numeric(path_.field)) refuse("is not a number");
    return std::move(path_);
  }

 private:
  std::string_view next_word() const { return rest_.substr(0, rest_.find('.')); }
  void pass(std::string_view word) { rest_.remove_prefix(std::min(rest_.size(), word.size() + 1)); }

  void enter(Field member) {
    const Field& parent = path_.field;
    member.basis = {member.basis.marks || parent.basis.marks,
                    member.basis.every_node || parent.basis.every_node,
                    member.basis.readings ? member.basis.readings : parent.basis.readings};
    member.is_more_better |= parent.is_more_better;
    if (member.method.empty()) member.method = parent.method;
    if (member.is_null() && !path_.absence) path_.absence = member.why_null;
    path_.field = std::move(member);
  }

  void step_into_object() {
    const Fields way = way_to(path_.field, next_word());
    if (way.empty()) refuse("is not a figure of the summary");
    pass(next_word());
    for (auto field = way.rbegin(); field != way.rend(); ++field) enter(*field);
  }

  void step_into_list() {
    const Fields members = path_.field.members();
    const Field* chosen = nullptr;
    std::string lack;
    if (path_.field.is_by_name) {
      // A name may hold dots.
      for (const Field& member : members) {
        const bool is_named =
            rest_.starts_with(member.key) && rest_.substr(member.key.size()).starts_with('.');
        if (is_named && (chosen == nullptr || member.key.size() > chosen->key.size()))
          chosen = &member;
      }
      const std::string_view word = chosen != nullptr ? chosen->key : absent_name();
      const auto is_folded = [](const Field& member) { return member.key == kOtherSpans; };
      lack = std::any_of(members.begin(), members.end(), is_folded)
                 ? fmt::format(
                       "no span \"{}\" is among the first {} names, and later ones count together",
                       word, kMostSpanNames)
                 : fmt::format("the job marked no span \"{}\"", word);
      if (path_.field.type == Field::Type::map)
        lack = fmt::format("no \"{}\" were counted there", word);
      pass(word);
    } else {
      const auto position = parse_number<size_t>(next_word());
      if (!position)
        refuse(fmt::format("needs an index, counted from 0, after \"{}\"", path_.field.key));
      if (*position < members.size()) chosen = &members[*position];
      if (path_.field.is_of_gpus) path_.gpu = position;
      lack = fmt::format("\"{}\" has no number {}", path_.field.key, *position);
      pass(next_word());
    }
    if (chosen == nullptr && !path_.absence) path_.absence = lack;
    enter(chosen != nullptr ? *chosen : path_.field.blank());
  }

  // It ends where a key of such a member begins.
  std::string_view absent_name() const {
    const Field blank = path_.field.blank();
    for (size_t dot = rest_.find('.'); dot != std::string_view::npos;) {
      const size_t next = rest_.find('.', dot + 1);
      if (!way_to(blank, rest_.substr(dot + 1, next - dot - 1)).empty())
        return rest_.substr(0, dot);
      dot = next;
    }
    return next_word();
  }

  [[noreturn]] void refuse(const std::string& fault) const {
    std::vector<std::string> keys;
    offer_keys(path_.field, keys);
    std::string_view known = name_.substr(0, name_.size() - rest_.size());
    if (known.ends_with('.')) known.remove_suffix(1);
    const std::string offer =
        fmt::format("; {} has {}", known.empty() ? "it" : known, join(keys, ", "));
    throw UsageError(fmt::format("{} {}{}", name_, fault, keys.empty() ? "" : offer));
  }

  FieldPath path_;
  std::string_view name_;
  std::string_view rest_;
};

}  // namespace

FieldPath follow(Field summary, std::string_view name) {
  return Walk(std::move(summary), name).finish();
}

}  // namespace gputape::analysis

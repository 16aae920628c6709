#include "analysis/stacks/sites.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "analysis/stacks/activities.hpp"

namespace gputape::analysis {
namespace {

struct KnownFrame {
  StackId stack;
  CodeFile file;
  std::string_view function;
  std::optional<Activity> activity;
};

// Innermost first.
using KnownFrames = std::vector<KnownFrame>;

size_t own_position(const KnownFrames& frames) {
  using enum CodeFile::Owner;
  const auto first = [&](auto test) {
    return static_cast<size_t>(std::find_if(frames.begin(), frames.end(), test) - frames.begin());
  };
  size_t own = first([](const KnownFrame& of) { return of.file.owner == user; });
  // That is the name of `python -c`, and of much that is generated.
  if (own == frames.size() && frames.back().file.path == "<string>")
    own = first([](const KnownFrame& of) { return of.file.path == "<string>"; });
  // A comprehension is part of the line that holds it, as it is from Python 3.12 on.
  while (own + 1 < frames.size() && is_comprehension(frames[own].function) &&
         frames[own + 1].file.path == frames[own].file.path)
    ++own;
  if (own < frames.size()) return own;
  const auto entry = std::find_if(frames.rbegin(), frames.rend(),
                                  [](const KnownFrame& of) { return of.file.owner == package; });
  if (entry == frames.rend()) return 0;
  return first([&](const KnownFrame& of) {
    return of.file.owner == package && of.file.package() == entry->file.package();
  });
}

// "torch.save": the first frame from `from` inwards whose name a user would know.
std::string call_from(const KnownFrames& frames, size_t from) {
  for (size_t i = from + 1; i-- > 0;) {
    const std::string_view name = frames[i].function;
    const bool is_plumbing = name.starts_with('_') || name.starts_with('<') || name == "wrapper" ||
                             name == "wrapped" || name == "inner" || name == "decorate_context";
    if (!is_plumbing) return fmt::format("{}.{}", frames[i].file.package(), name);
  }
  return "";
}

// The innermost frame of a package that is built on the framework, above position `own`.
std::string package_call(const KnownFrames& frames, size_t own) {
  for (size_t i = 0; i < own; ++i) {
    const std::string_view package = frames[i].file.package();
    if (frames[i].file.owner != CodeFile::Owner::package || package == "torch" ||
        package == "gputape" || frames[i].function.starts_with('<')) {
      continue;
    }
    return fmt::format("{}.{}", package, frames[i].function);
  }
  return "";
}

std::string loader_call(const KnownFrames& frames, size_t own) {
  for (size_t i = own; i-- > 0;) {
    if (frames[i].file.path != "torch/utils/data/dataloader.py") continue;
    return fmt::format("DataLoader.{}", frames[i].function);
  }
  return "";
}

}  // namespace

const Sites::Function& Sites::function_of(StackId stack) {
  const StackNode& node = table_->node(stack);
  const auto [entry, is_new] =
      functions_.try_emplace(std::uint64_t{node.file} << 32 | node.function);
  if (is_new) {
    const CodeFile file = code_file(table_->text(node.file));
    entry->second = {file, activity_in(file, table_->text(node.function))};
  }
  return entry->second;
}

Site Sites::site_of(StackId stack) {
  if (stack == kEmptyStack) return {};
  KnownFrames frames;
  for (StackId id = stack; id != kEmptyStack; id = table_->caller(id)) {
    const Function& of = function_of(id);
    frames.push_back({id, of.file, table_->text(table_->node(id).function), of.activity});
  }
  const size_t own = own_position(frames);
  const std::string& native = table_->text(table_->node(stack).call);
  const auto first_of = [](std::initializer_list<std::string> calls) {
    const auto* call =
        std::find_if(calls.begin(), calls.end(), [](auto& of) { return !of.empty(); });
    return call == calls.end() ? "" : *call;
  };
  const std::string direct = own == 0 ? native : first_of({call_from(frames, own - 1), native});
  const std::string deepest = first_of({package_call(frames, own), direct});

  const auto wait = wait_in(frames[0].file, frames[0].function, native,
                            frames.size() > 1 ? frames[1].file : CodeFile());
  const bool is_blocked = wait == Activity::blocked;

  // A loader calls back into the user's code, and its tensors are on the host.
  const auto is_loader = [](const KnownFrame& of) { return of.activity == Activity::loader; };
  if (std::any_of(frames.begin(), frames.end(), is_loader)) {
    return {frames[own].stack,
            first_of({package_call(frames, own), loader_call(frames, own), direct}),
            Activity::loader, is_blocked};
  }
  // A package that stands in for the user's code may have such frames of its own.
  const bool is_users = frames[own].file.owner == CodeFile::Owner::user;
  for (size_t i = is_users ? own : frames.size(); i-- > 0;) {
    const auto activity = frames[i].activity;
    // A logger that is given a tensor waits for the GPU to make it.
    if (!activity || (activity == Activity::logger && wait == Activity::gpu_wait)) continue;
    return {frames[own].stack,
            activity == Activity::import ? "import" : first_of({call_from(frames, i), direct}),
            *activity, is_blocked};
  }
  if (!wait) return {frames[own].stack, deepest, Activity::python};
  const auto purpose = is_blocked ? purpose_of(frames[own].function) : std::nullopt;
  return {frames[own].stack, direct, purpose.value_or(*wait), is_blocked};
}

const Site& Sites::of(StackId stack) {
  const auto known = sites_.find(stack);
  return known != sites_.end() ? known->second
                               : sites_.emplace(stack, site_of(stack)).first->second;
}

Frame Sites::location(StackId stack) {
  const Site& site = of(stack);
  Frame frame = table_->frame(site.own);
  frame.call = site.call;
  return frame;
}

Frame location_in(const Stack& stack) {
  StackTable table;
  return Sites(table).location(table.add(stack));
}

std::string place_of(const Frame& frame) {
  return fmt::format("{} ({}{})", frame.function, short_path(frame.file),
                     frame.line > 0 ? fmt::format(":{}", frame.line) : "");
}

std::string place_and_call_of(const Frame& frame) {
  return place_of(frame) + (frame.call.empty() ? "" : ", in " + frame.call);
}

std::string_view activity_name(Activity activity) {
  constexpr std::array<std::string_view, 11> kNames{"python",  "gpu_wait", "loader",     "save",
                                                    "load",    "logger",   "collective", "import",
                                                    "compile", "blocked",  "serving"};
  return kNames.at(static_cast<size_t>(activity));
}

}  // namespace gputape::analysis

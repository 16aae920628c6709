#include "analysis/stacks/code_files.hpp"

#include "base/text.hpp"

namespace gputape::analysis {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

std::string_view last_part_of(std::string_view file) { return file.substr(file.rfind('/') + 1); }

}  // namespace

CodeFile code_file(std::string_view file) {
  using enum CodeFile::Owner;
  for (const std::string_view root : {"/site-packages/", "/dist-packages/"}) {
    if (const size_t at = file.rfind(root); at != kNowhere)
      return {package, file.substr(at + root.size())};
  }
  for (const std::string_view root : {"/lib/python3", "/lib64/python3"}) {
    if (const size_t at = file.rfind(root); at != kNowhere)
      return {python, file.substr(file.find('/', at + root.size()) + 1)};
  }
  // These two also run from their source trees.
  for (const std::string_view part :
       {"/torch/nn/", "/torch/utils/", "/torch/autograd/", "/torch/distributed/", "/torch/optim/",
        "/torch/cuda/", "/torch/serialization.py", "/torch/_", "/gputape/_",
        "/gputape_instrument/"}) {
    if (const size_t at = file.rfind(part); at != kNowhere) return {package, file.substr(at + 1)};
  }
  constexpr std::string_view kFrozen = "<frozen ";
  if (file.starts_with(kFrozen) && file.ends_with('>'))
    return {python, file.substr(kFrozen.size(), file.size() - kFrozen.size() - 1)};
  const bool is_typed =
      file == "<stdin>" || file.starts_with("<ipython-input") || file.starts_with("<python-input");
  const std::string_view name = last_part_of(file);
  // What pip puts in bin only calls a package.
  const bool is_command = !contains(name, ".") && file.ends_with("/bin/" + std::string(name));
  const bool is_generated = (file.starts_with('<') && !is_typed) || is_command ||
                            contains(file, "/torchinductor_") || contains(name, "__autograph_");
  return {is_generated ? python : user, name};
}

std::string short_path(std::string_view file) {
  return std::string(file.starts_with('<') ? file : code_file(file).path);
}

bool is_users_file(std::string_view file) { return code_file(file).owner == CodeFile::Owner::user; }

}  // namespace gputape::analysis

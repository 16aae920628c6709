#include "work.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "api/links.hpp"
#include "gputape/gputape.hpp"
#include "link/running_means.hpp"
#include "os/system/clock.hpp"

namespace nb = nanobind;

namespace gputape {
namespace {

// What a callback can count too. The GIL guards it.
struct Counted {
  std::string_view name;
  double total = 0;
  bool is_jobs_own = false;
};

std::array<Counted, 2> counted_here{{{kSamples}, {kTokens}}};

void add_count(std::string_view name, double amount) {
  for (Counted& own : counted_here) {
    if (own.name == name && amount >= 0) own = {own.name, own.total + amount, true};
  }
  count(name, amount);
}

void count_batch(double samples, double tokens) {
  for (Counted& own : counted_here) {
    const double amount = own.name == kSamples ? samples : tokens;
    if (own.is_jobs_own || amount <= 0) continue;
    own.total += amount;
    count(own.name, amount);
  }
}

std::vector<std::optional<double>> take_means(link::RunningMeans& means, size_t position,
                                              const std::vector<std::string>& names) {
  const auto [link, newest] = api::live_link();
  const SteadyTime now = os::steady_now();
  std::vector<std::optional<double>> values(names.size());
  for (size_t i = 0; newest != nullptr && i < names.size(); ++i)
    values[i] = means.take(*newest, position, names[i], now);
  return values;
}

template <auto kChange>
void change_means(link::RunningMeans& means) {
  if (const auto [link, newest] = api::live_link(); newest != nullptr) (means.*kChange)(*newest);
}

}  // namespace

void bind_work(nb::module_& module) {
  module.def("count", &add_count, nb::arg("name"), nb::arg("n") = 1,
             "Adds to the job's total of something that it gets done, such as tokens.");
  module.def("count_batch", &count_batch);
  module.def("counted",
             [] { return nb::make_tuple(counted_here[0].total, counted_here[1].total); });
  nb::class_<link::RunningMeans>(module, "RunningMeans")
      .def(nb::init<>())
      .def("take", &take_means)
      .def("pause", &change_means<&link::RunningMeans::pause>)
      .def("resume", &change_means<&link::RunningMeans::resume>);
}

}  // namespace gputape

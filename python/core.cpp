// gputape._core. Its documentation is in _core.pyi.

#include <gputape/marks.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include "analysis/summarize.hpp"
#include "api/links.hpp"
#include "api/live_charts.hpp"
#include "api/live_tape.hpp"
#include "api/marked_span.hpp"
#include "api/reading.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "client/handshake.hpp"
#include "gputape/gputape.hpp"
#include "link/recorder_process.hpp"
#include "model/launch/placement.hpp"
#include "os/system/environment.hpp"
#include "sources/host/target.hpp"
#include "sources/own_gpus.hpp"
#include "views/export/number_table.hpp"
#include "views/export/tracker_run.hpp"
#include "views/json/summary_json.hpp"
#include "views/page/assets.hpp"
#include "views/page/caveats.hpp"
#include "work.hpp"

namespace nb = nanobind;

namespace gputape {
namespace {

// Python ends a daemon thread that asks for the GIL during exit by unwinding it, which through
// nanobind's guard aborts the job. Here such a thread sleeps instead.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(thread_);
    } catch (...) {
      for (;;) ::pause();
    }
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

using WithoutGil = nb::call_guard<ReleasedGil>;

template <class Work>
auto without_gil(Work work) {
  const ReleasedGil released;
  return work();
}

std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

std::vector<std::string> texts_of(const std::vector<nb::bytes>& list) {
  std::vector<std::string> texts;
  texts.reserve(list.size());
  for (const nb::bytes& bytes : list) texts.push_back(text_of(bytes));
  return texts;
}

template <class Container>
nb::bytes bytes_of(const Container& items) {
  return nb::bytes(items.data(), items.size() * sizeof(typename Container::value_type));
}

nb::dict dict_of(const Gpu& gpu) {
  const auto text = [](const std::string& bytes) {
    return bytes.empty() ? nb::none() : nb::cast(valid_utf8(bytes));
  };
  nb::dict dict;
  dict["host"] = text(gpu.host);
  dict["index"] = gpu.index;
  dict["mig_index"] = gpu.mig_index;
  dict["cuda_index"] = gpu.cuda_index;
  dict["uuid"] = text(gpu.uuid);
  dict["name"] = text(gpu.name);
  dict["simulated"] = gpu.simulated;
  dict["vendor"] = text(gpu.vendor);
  dict["power_includes_cpu"] = gpu.power_includes_cpu;
  return dict;
}

nb::list list_of(const std::vector<GpuReadings>& gpus) {
  nb::list list;
  for (const GpuReadings& readings : gpus) {
    const nb::dict dict = dict_of(readings.gpu);
    for (const MetricInfo& metric : kMetrics) {
      if (metric.role != MetricRole::gpu) continue;
      const std::string name(metric.name);
      const auto found = readings.metrics.find(name);
      dict[name.c_str()] = found == readings.metrics.end() ? nb::none() : nb::cast(found->second);
    }
    list.append(dict);
  }
  return list;
}

std::vector<std::optional<double>> readings(size_t position,
                                            const std::vector<std::string_view>& names) {
  const auto [link, newest] = api::live_link();
  const SteadyTime now = os::steady_now();
  std::vector<std::optional<double>> values(names.size());
  for (size_t i = 0; newest != nullptr && i < names.size(); ++i)
    values[i] = newest->value(position, names[i], now);
  return values;
}

void bind_errors(nb::module_& module) {
  const nb::object error =
      nb::steal(PyErr_NewException("gputape.Error", PyExc_RuntimeError, nullptr));
  module.attr("Error") = error;
  // A message may quote a path or a log, in any bytes.
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& failure) {
          PyErr_SetString(static_cast<PyObject*>(type), printable(failure.what()).c_str());
        }
      },
      error.ptr());
}

template <class Read>
auto read_tapes(const Tape& tape, Read read) {
  return without_gil([&] {
    const std::lock_guard lock(tape.state().mutex);
    return read(tape.state().tapes);
  });
}

nb::bytes tick_table(const Tape& tape, Millis from_unix_ms, Millis to_unix_ms) {
  return bytes_of(read_tapes(tape, [&](analysis::TapeSet& tapes) {
    std::string table;
    views::write_tick_table(tapes,
                            TimeRange{from_unix_ms, to_unix_ms}.shifted(-tapes.started_unix_ms()),
                            [&](std::string_view bytes) { table += bytes; });
    return table;
  }));
}

using SummaryTexts = std::pair<std::string, std::string>;

SummaryTexts summary_texts(const analysis::Summary& summary, bool with_caveats) {
  return {views::summary_json(summary), with_caveats ? views::caveats_json(summary) : ""};
}

SummaryTexts tape_summary(const Tape& tape, const std::optional<std::string>& span,
                          std::optional<std::int64_t> nth, bool with_caveats) {
  if (nth && !span) throw std::invalid_argument("nth needs the name of a span");
  return read_tapes(tape, [&](analysis::TapeSet& tapes) {
    return summary_texts(
        span ? analysis::summarize_span(tapes, *span, nth) : analysis::summarize(tapes),
        with_caveats);
  });
}

std::string caveats_between(const Tape& tape, Millis from_unix_ms, Millis to_unix_ms) {
  return read_tapes(tape, [&](analysis::TapeSet& tapes) {
    return views::caveats_json(analysis::summarize(
        tapes, TimeRange{from_unix_ms, to_unix_ms}.shifted(-tapes.started_unix_ms())));
  });
}

SummaryTexts spans_summary(const std::vector<api::MarkedSpan>& spans, bool with_caveats) {
  const auto summary = api::joint_summary(spans);
  return summary ? summary_texts(*summary, with_caveats) : SummaryTexts();
}

void bind_tape(nb::module_& module) {
  nb::class_<Tape>(module, "Tape")
      .def("__init__",
           [](Tape* self, const std::vector<nb::bytes>& paths) {
             const std::vector<std::string> names = texts_of(paths);
             new (self) Tape(without_gil([&] { return load(names); }));
           })
      .def("summary", &tape_summary, nb::arg("span").none(), nb::arg("nth").none(),
           nb::arg("with_caveats"))
      .def("caveats_between", &caveats_between)
      .def("series",
           [](const Tape& tape, const std::string& metric) {
             nb::list list;
             for (const GpuSeries& series : without_gil([&] { return tape.series(metric); })) {
               list.append(nb::make_tuple(dict_of(series.gpu), bytes_of(series.time_s),
                                          bytes_of(series.values)));
             }
             return list;
           })
      .def("plot_data",
           [](const Tape& tape) {
             return read_tapes(tape, [](analysis::TapeSet& tapes) { return plot_data(tapes, {}); });
           })
      .def("html",
           [](const Tape& tape) {
             return read_tapes(tape, [](analysis::TapeSet& tapes) {
               return views::report_html(tapes, analysis::summarize(tapes));
             });
           })
      .def("tracker_texts",
           [](const Tape& tape) {
             return read_tapes(tape, [](analysis::TapeSet& tapes) {
               return views::tracker_texts(analysis::summarize(tapes));
             });
           })
      .def("tick_table", &tick_table)
      .def("csv",
           [](const Tape& tape) { return bytes_of(without_gil([&] { return tape.csv(); })); });
}

// One thread at a time may use it.
void bind_watch(nb::module_& module) {
  struct Held {
    std::unique_ptr<api::Watch> watch;
    Millis length_ms;
  };
  nb::class_<Held>(module, "Watch")
      .def("__init__",
           [](Held* self, const std::vector<nb::bytes>& paths, Millis length_ms,
              const std::string& gpus) {
             new (self) Held{api::watch_for_notebook(texts_of(paths), length_ms, gpus), length_ms};
           })
      .def(
          "look",
          [](Held& held) {
            if (!held.watch) throw Error("it has been closed");
            std::string charts = api::recent_charts_json(*held.watch, held.length_ms);
            return std::pair(std::move(charts), api::widget_state_json(*held.watch));
          },
          WithoutGil())
      .def(
          "has_working_recorder",
          [](Held& held) { return held.watch && api::has_working_recorder(*held.watch); },
          WithoutGil())
      .def("close", [](Held& held) { held.watch.reset(); }, WithoutGil());
  module.def("widget_assets", [] {
    return std::pair(std::string(views::kWidgetScript), std::string(views::kChartStyle));
  });
}

sources::OwnGpus own_gpus(const std::vector<nb::dict>& gpus, bool is_rocm) {
  std::vector<DeviceInfo> devices;
  for (const nb::dict& gpu : gpus) {
    DeviceInfo& device = devices.emplace_back();
    device.index = nb::cast<std::optional<int>>(gpu["index"]);
    device.mig_index = nb::cast<std::optional<int>>(gpu["mig_index"]);
    device.cuda_index = nb::cast<std::optional<int>>(gpu["cuda_index"]);
    device.uuid = nb::cast<std::optional<std::string>>(gpu["uuid"]).value_or("");
    device.vendor = nb::cast<std::optional<std::string>>(gpu["vendor"]).value_or("");
  }
  return {devices, is_rocm};
}

void bind_variables(nb::module_& module) {
  using Gpus = std::vector<nb::dict>;
  module.def("local_rank", [] { return any_local_rank(sources::own_environment()); });
  module.def("visible_count", [](const Gpus& gpus, bool is_rocm) {
    return own_gpus(gpus, is_rocm).visible_count();
  });
  module.def("visible_positions",
             [](const Gpus& gpus, bool is_rocm) { return own_gpus(gpus, is_rocm).visible(); });
  module.def("position_of",
             [](const Gpus& gpus, bool is_rocm, std::int64_t ordinal, std::string_view uuid) {
               return own_gpus(gpus, is_rocm).position_of(static_cast<size_t>(ordinal), uuid);
             });
}

// These hold the GIL while they start and stop a recorder, as they change the environment.
void bind_recording(nb::module_& module) {
  nb::class_<Recording>(module, "Recording")
      .def("__init__",
           [](Recording* self, const nb::bytes& path, Millis interval_ms, const std::string& gpus,
              const nb::bytes& name, const nb::dict& tags) {
             std::map<std::string, std::string> own_tags;
             for (const auto& [key, value] : tags)
               own_tags[text_of(nb::cast<nb::bytes>(key))] = text_of(nb::cast<nb::bytes>(value));
             new (self) Recording(text_of(path), std::chrono::milliseconds(interval_ms), gpus,
                                  text_of(name), own_tags);
           })
      .def("stop", &Recording::stop)
      .def("path", [](const Recording& recording) { return bytes_of(recording.path()); })
      .def("tape", &Recording::tape)
      .def("summary_json", &Recording::summary_json);
}

}  // namespace
}  // namespace gputape

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace gputape;
  // Spans and recordings that are still alive at exit are no fault of the user's.
  nb::set_leak_warnings(false);
  bind_errors(module);
  bind_tape(module);
  bind_watch(module);
  bind_recording(module);
  bind_variables(module);
  bind_work(module);
  nb::class_<api::MarkedSpan>(module, "Span")
      .def("__init__",
           [](api::MarkedSpan* self, const nb::bytes& name) {
             new (self) api::MarkedSpan({name.c_str(), name.size()});
           })
      .def("end", &api::MarkedSpan::end);
  module.def("joint_summary", &spans_summary, WithoutGil());
  module.def("wait_begin", &wait_begin);
  module.def("step_begin", &step_begin, "Begins a step of this thread.");
  module.def("step_end", &step_end, "Ends this thread's step.");
  module.def(
      "latest", [] { return list_of(latest()); },
      "The recorder's newest readings, a dict for each GPU.");
  module.def(
      "status", [] { return list_of(without_gil(status)); },
      "The GPUs' current readings, a dict for each GPU.");
  module.def("status_of_all", [] { return list_of(without_gil([] { return status_of("all"); })); });
  module.def("executable", [] { return bytes_of(link::find_gputape_executable()); });
  module.def("readings", &readings);
  module.def("set_rank", &gputape_set_rank);
  module.def("recorder_variable", [] { return os::environment_value(client::kRecorderVariable); });
}

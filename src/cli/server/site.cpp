#include "cli/server/site.hpp"

#include <thread>

#include "analysis/summarize.hpp"
#include "api/inputs/inputs.hpp"
#include "api/live_charts.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/server/site_state.hpp"
#include "views/page/flame.hpp"
#include "views/prometheus/prometheus.hpp"

namespace gputape::cli {
namespace {

constexpr Millis kMetricsEveryMs = 500;
constexpr Millis kOldestMetricsMs = 15'000;

// Takes as long for a near miss as for any other.
bool is_secret(std::string_view given, std::string_view secret) {
  if (given.size() != secret.size()) return false;
  volatile unsigned differences = 0;
  for (size_t i = 0; i < secret.size(); ++i)
    differences = differences | static_cast<unsigned char>(given[i] ^ secret[i]);
  return differences == 0;
}

std::optional<Millis> number_in(const HttpRequest& request, const std::string& name) {
  const auto found = request.query.find(name);
  const auto number =
      found == request.query.end() ? std::nullopt : parse_number<Millis>(found->second);
  return number ? std::optional(std::clamp<Millis>(*number, 0, TimeRange::kForever)) : std::nullopt;
}

HttpResponse json_response(std::string json) {
  return {200, "application/json", std::make_shared<std::string>(std::move(json))};
}

// Follows what a Watch has, from one look to the next. A GPU's metrics are wanted whichever run is
// on it.
class MetricsKeeper {
 public:
  void look(api::Watch& watch) {
    constexpr auto kAll = api::Watch::Tapes::all;
    if (watch.span(kAll).empty()) return;
    // Those of a recorder that was killed must go stale, however long ago that was.
    const Millis now_ms = watch.span(kAll).to_ms + watch.silent_ms(kAll);
    const TimeRange range{now_ms - views::kPeakWindowMs, now_ms};
    if (!history_) history_.emplace(range, shape());
    // What has yet to be read is read in its time, so that the integrals lack nothing.
    history_->slide_to({0, std::min(now_ms, history_->range().to_ms + kLongestCatchUpMs)});
    tapes_ = watch.open(history_->unread(), kAll);
    range_ = range;
  }

  std::string text(bool has_dcgm_names) {
    if (auto tapes = std::exchange(tapes_, std::nullopt)) {
      history_->read(*tapes);
      steps_.read(*tapes);
      jobs_.read(*tapes);
      work_.read(*tapes);
    }
    if (history_) history_->slide_to(range_);
    if (history_) return views::prometheus_text(*history_, steps_, jobs_, work_, has_dcgm_names);
    return views::prometheus_text(analysis::History({0, 0}, shape()), {}, {}, {}, false);
  }

 private:
  static constexpr Millis kLongestCatchUpMs = 3'600'000;

  static analysis::History::Shape shape() {
    return {1000, {views::kPeakedMetrics.begin(), views::kPeakedMetrics.end()}};
  }

  std::optional<analysis::History> history_;
  analysis::StepCounter steps_;
  analysis::RunningJobs jobs_;
  analysis::WorkRates work_;
  std::optional<analysis::TapeSet> tapes_;
  TimeRange range_;
};

}  // namespace

Site::Site(std::unique_ptr<api::Watch> watch, Settings settings)
    : settings_(std::move(settings)),
      page_{200, "text/html; charset=utf-8", std::make_shared<std::string>(views::served_html())},
      watch_(std::move(watch)),
      state_(json_response(state_json(*watch_, settings_.ends_with_job))) {
  std::thread([this] { keep_metrics(); }).detach();
}

HttpServer::Routes Site::routes() {
  return {[this](const HttpRequest& request) { return answer_quickly(request); },
          [this](const HttpRequest& request) { return answer_slowly(request); }};
}

void Site::turn_to(const std::string& tape) {
  const std::lock_guard lock(mutex_);
  tape_ = tape;
}

std::string Site::failure() {
  const std::lock_guard lock(mutex_);
  return failure_;
}

// No cookie is set, as a browser would send it to other users' ports on this host too.
std::optional<HttpResponse> Site::answer_quickly(const HttpRequest& request) {
  if (request.path == "/metrics") {
    const std::lock_guard lock(mutex_);
    if (!metrics_ || millis_between(metrics_made_at_, os::steady_now()) > kOldestMetricsMs)
      return HttpResponse::text(503,
                                "The tapes have not been read yet, or their disk does not answer.");
    return HttpResponse{200, "text/plain; version=0.0.4; charset=utf-8", metrics_};
  }
  const auto in_query = request.query.find("token");
  if (!is_secret(request.authorization, "token " + settings_.token) &&
      (in_query == request.query.end() || !is_secret(in_query->second, settings_.token))) {
    return HttpResponse::text(403, "Open the address that gputape printed, with its ?token=...");
  }
  if (request.path == "/") return page_;
  if (request.path == "/_charts" || request.path == "/_flame" || request.path == "/_report")
    return std::nullopt;
  if (request.path == "/_state") {
    const std::lock_guard lock(mutex_);
    return state_;
  }
  if (request.path == "/_ending" && settings_.ends_with_job) {
    HttpResponse not_yet = json_response("null");
    not_yet.is_held = true;
    return not_yet;
  }
  return HttpResponse::text(404, "There is only / and /metrics.");
}

// All that `--html` would hold, as the page can ask for no more afterwards.
HttpResponse Site::ending() {
  if (ending_) return *ending_;
  std::unique_lock lock(mutex_);
  const std::string tape = tape_;
  lock.unlock();
  if (tape.empty()) throw Error("Nothing was recorded.");
  // Not by open_inputs, which would take the waiting wrapper for a sign that the job runs.
  analysis::TapeSet tapes = api::set_of(tape::TapeReader(tape));
  const analysis::Summary summary = analysis::summarize(tapes);
  return ending_.emplace(json_response(ending_json(tapes, summary)));
}

HttpResponse Site::answer_slowly(const HttpRequest& request) {
  if (request.path == "/_ending") return ending();
  const auto from_ms = number_in(request, "from");
  const auto to_ms = number_in(request, "to");
  std::unique_lock lock(watch_mutex_);
  watch_->refresh();
  const views::ChartRequest charts = api::chart_request(
      *watch_, from_ms && to_ms ? std::optional(TimeRange{*from_ms, *to_ms}) : std::nullopt,
      number_in(request, "last"));
  std::optional<analysis::TapeSet> tapes = watch_->open(charts.range);
  lock.unlock();
  if (request.path == "/_charts")
    return json_response(views::charts_json(tapes ? &*tapes : nullptr, charts));
  if (request.path == "/_flame")
    return json_response(views::flame_json(tapes ? &*tapes : nullptr, charts.range));
  return json_response(tapes ? views::report_json(analysis::summarize(*tapes)) : "null");
}

void Site::keep_metrics() {
  MetricsKeeper keeper;
  std::string watched_tape;
  while (true) {
    std::unique_lock lock(mutex_);
    const std::string tape = tape_;
    lock.unlock();
    std::string failure;
    std::shared_ptr<const std::string> metrics;
    std::optional<HttpResponse> state;
    try {
      std::unique_lock watching(watch_mutex_);
      if (std::exchange(watched_tape, tape) != tape) watch_->turn_to(tape);
      watch_->refresh();
      state = json_response(state_json(*watch_, settings_.ends_with_job));
      if (watch_->has_no_gpu() || (watch_->is_machine() && watch_->descriptor() < 0))
        failure = watch_->trouble();
      keeper.look(*watch_);
      watching.unlock();
      metrics = std::make_shared<std::string>(keeper.text(settings_.has_dcgm_names));
    } catch (const std::exception&) {
      metrics.reset();  // Scrapes fail if this lasts.
    }
    lock.lock();
    failure_ = failure;
    if (state) state_ = *state;
    if (metrics) {
      metrics_ = metrics;
      metrics_made_at_ = os::steady_now();
    }
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::milliseconds(kMetricsEveryMs));
  }
}

}  // namespace gputape::cli

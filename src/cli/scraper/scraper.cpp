#include "cli/scraper/scraper.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "cli/scraper/http_client.hpp"
#include "cli/scraper/server_metrics.hpp"
#include "client/handshake.hpp"
#include "client/note.hpp"
#include "link/recorder_process.hpp"
#include "os/files/tell.hpp"
#include "os/process/self.hpp"
#include "os/system/environment.hpp"

namespace gputape::cli {
namespace {

using client::NoteKind;
using client::put_note;

constexpr Millis kLongestScrapeMs = 3000;
constexpr Millis kLongestEdgeMs = 500;
constexpr size_t kMostScrapedBytes = size_t{8} << 20;

class Scraping {
 public:
  explicit Scraping(HttpAddress address) : address_(std::move(address)) {}

  void scrape(Millis limit_ms) {
    constexpr int kFailuresToWarn = 10;
    const HttpAnswer answer = http_get(address_, limit_ms, kMostScrapedBytes);
    // A server refuses connections, or answers 503, until its model is loaded.
    const bool is_starting = !has_answered_ && (answer.is_absent || answer.status == 503);
    if (is_starting) metrics_.note_absence();
    if (const auto reading = answer.status == 200 ? metrics_.take(answer.body) : std::nullopt) {
      put_note(NoteKind::rise, reading->tokens, kTokens);
      put_note(NoteKind::rise, reading->prompt_tokens, kPromptTokens);
      put_note(NoteKind::requests, reading->requests, reading->server);
      has_answered_ = true;
      failures_ = 0;
      return;
    }
    // That the server has since ended says less.
    if (!answer.is_absent || why_.empty()) why_ = why_unread(answer);
    if (!is_starting && ++failures_ == kFailuresToWarn) warn();
    if (has_answered_) why_.clear();
  }

  void finish() const {
    if (!has_answered_) warn();
  }

 private:
  static std::string why_unread(const HttpAnswer& answer) {
    if (answer.status == 0) return answer.body;
    if (answer.status == 200) return "its answer has no valid metrics of vLLM, SGLang or llama.cpp";
    return fmt::format("it answers with HTTP status {}{}", answer.status,
                       answer.status / 100 == 3 ? ", and no redirect is followed" : "");
  }

  void warn() const {
    put_note(NoteKind::warning, 0,
             has_answered_
                 ? fmt::format("--scrape has lost the server, as {}; it goes on trying", why_)
                 : fmt::format("--scrape has read nothing, as {}; check the address, and give "
                               "llama.cpp --metrics, or SGLang --enable-metrics",
                               why_));
  }

  HttpAddress address_;
  ServerMetrics metrics_;
  bool has_answered_ = false;
  int failures_ = 0;  // in a row
  std::string why_;
};

}  // namespace

Scraper::Scraper(const std::optional<std::string>& url) {
  if (!url) return;
  try {
    auto [ours, theirs] = os::Channel::open_pair();
    ours.send(link::Message("scrape").with("url", *url));
    link::spawn_hidden(kScraperCommand, theirs.descriptor(), -1, -1);
    channel_ = std::move(ours);
  } catch (const Error& error) {
    os::tell(std::string(error.what()) + "; the job goes on without its server's figures");
  }
}

void Scraper::begin(const std::string& recorders) {
  if (!channel_.is_open()) return;
  channel_.send(link::Message("begin").with("recorders", recorders));
  channel_.receive(2 * kLongestEdgeMs);
}

void Scraper::finish() {
  if (!channel_.is_open()) return;
  channel_.send(link::Message("finish"));
  // It hangs up when it is done.
  while (channel_.receive(2 * kLongestEdgeMs)) {
  }
}

int run_scraper() {
  os::close_descriptors(link::kControlDescriptor + 1);
  os::name_process("gputape-scrape");
  os::Channel wrapper{os::Fd(link::kControlDescriptor)};
  const auto next = [&](Millis wait_ms) {
    return link::Message(wrapper.receive(wait_ms).value_or(os::Packet()));
  };
  constexpr Millis kLongestStartMs = 60'000;
  const auto url = next(0).text("url");
  const auto recorders = next(kLongestStartMs).text("recorders");
  if (!url || !recorders) return 2;
  os::set_environment_value(client::kRecorderVariable, recorders);
  Scraping scraping(HttpAddress::parse(*url));
  scraping.scrape(kLongestEdgeMs);
  wrapper.send(link::Message("ready"));
  while (next(kScrapeIntervalMs).verb() != "finish" && wrapper.is_open())
    scraping.scrape(kLongestScrapeMs);
  scraping.scrape(kLongestEdgeMs);
  scraping.finish();
  return 0;
}

}  // namespace gputape::cli

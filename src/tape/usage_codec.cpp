#include "tape/usage_codec.hpp"

#include "tape/bytes.hpp"

namespace gputape::tape {
namespace {

void write_amount(ByteWriter& out, std::int64_t amount) {
  out.varint(static_cast<std::uint64_t>(std::clamp<std::int64_t>(amount, 0, kLongestTime)));
}

void write_amount(ByteWriter& out, std::optional<std::int64_t> amount) {
  write_amount(out, amount ? *amount + 1 : 0);
}

std::optional<std::int64_t> read_amount(ByteReader& in) {
  const std::int64_t coded = in.time();
  return coded == 0 ? std::nullopt : std::optional(coded - 1);
}

// kUnknownUser wraps around to 0.
void write_user(ByteWriter& out, UserId user) { out.varint(static_cast<UserId>(user + 1)); }
UserId read_user(ByteReader& in) { return static_cast<UserId>(in.varint(UINT32_MAX)) - 1; }

}  // namespace

std::string encode(const Usage& usage) {
  ByteWriter out;
  write_amount(out, usage.time_ms);
  write_amount(out, usage.length_ms);
  out.varint(usage.accounts.size());
  for (const auto& [key, of] : usage.accounts) {
    out.varint(key.first);
    write_user(out, key.second);
    for (const auto part : {of.held_ms, of.idle_ms, of.unjudged_ms, of.unmetered_ms, of.energy_mj})
      write_amount(out, part);
  }
  out.varint(usage.peaks_mib.size());
  for (const auto& [user, mib] : usage.peaks_mib) {
    write_user(out, user);
    write_amount(out, mib);
  }
  out.varint(usage.processes.size());
  for (const ProcessState& of : usage.processes) {
    out.varint(of.source);
    out.varint(of.pid);
    write_amount(out, of.before_end_ms);
    write_amount(out, of.idle_ms);
    for (const auto& amount : {of.memory_mib, of.utilization_pct, of.cpu_pct, of.rss_mib})
      write_amount(out, amount);
  }
  const HostState& host = usage.host;
  for (const auto& amount : {host.cpu_pct, host.memory_used_mib, host.memory_total_mib})
    write_amount(out, amount);
  return std::move(out.bytes);
}

Usage decode_usage(std::string_view payload) {
  ByteReader in(payload);
  const auto read_source = [&] { return static_cast<SourceId>(in.varint(kLastSource)); };
  Usage usage;
  usage.time_ms = in.time();
  usage.length_ms = in.time();
  for (size_t count = in.item_count(); count > 0; --count) {
    const std::pair key{read_source(), read_user(in)};
    usage.accounts[key] = {in.time(), in.time(), in.time(), in.time(), in.time()};
  }
  for (size_t count = in.item_count(); count > 0; --count) {
    const UserId user = read_user(in);
    usage.peaks_mib[user] = in.time();
  }
  for (size_t count = in.item_count(); count > 0; --count) {
    usage.processes.push_back({read_source(), static_cast<std::uint32_t>(in.varint(UINT32_MAX)),
                               in.time(), in.time(), read_amount(in), read_amount(in),
                               read_amount(in), read_amount(in)});
  }
  usage.host = {read_amount(in), read_amount(in), read_amount(in)};
  return usage;
}

}  // namespace gputape::tape

#include "tape/digest.hpp"

#include "base/error.hpp"
#include "os/files/files.hpp"
#include "tape/record_types.hpp"

namespace gputape::tape {
namespace {

// Throws MalformedRecord.
Header first_header(RecordFile& file) {
  const auto record = file.record_at(kPreambleBytes);
  if (!record || record->type != RecordType::header) throw MalformedRecord();
  return decode_header(record->payload).first;
}

}  // namespace

std::optional<RunDigest> read_digest(const std::string& path) try {
  RecordFile file(os::open_without_waiting(path), path);
  if (file.bytes_at(0, kPreambleBytes) != tape_preamble()) return std::nullopt;
  const Header header = first_header(file);
  const auto record = file.last_record();
  if (!record || record->type != RecordType::digest) return std::nullopt;
  auto digest = decode_digest(record->payload, record->begin);
  if (digest) digest->started_unix_ms = header.started_unix_ms;
  return digest;
} catch (const std::runtime_error&) {
  return std::nullopt;  // Whoever then reads the tape can tell what is wrong with it.
}

void append_digest(const std::string& path, const std::string& id, const RunDigest& digest) try {
  const os::Fd tape = os::open_to_append(path);
  RecordFile file(os::duplicate_high(tape.get()), path);
  const auto last = file.last_record();
  if (last && last->type == RecordType::ending && first_header(file).id == id)
    os::write_all(tape.get(), frame_record(RecordType::digest, encode(digest, file.size())));
} catch (const std::runtime_error&) {
  return;  // The tape is whole without it.
}

}  // namespace gputape::tape

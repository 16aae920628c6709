#include "sources/python/code_reader.hpp"

#include <algorithm>
#include <array>

#include "sources/python/calls.hpp"
#include "sources/python/line_table.hpp"

namespace gputape::sources::python {
namespace {

// The recorder has one cache for each process. This holds some 250 frames.
constexpr size_t kMostCachedBytes = size_t{40} * 1024;
constexpr size_t kLongestLineTable = size_t{1024} * 1024;
constexpr std::int64_t kLastCallPosition = std::int64_t{64} * 1024;
// Most names and line tables come whole with their object's header.
constexpr size_t kFirstReadBytes = 256;
constexpr unsigned kUsesBetweenChecks = 8;

void append_utf8(std::string& text, std::uint32_t point) {
  // A path that is not in the locale's encoding has lone surrogates.
  if (point > 0x10ffff || (point >= 0xd800 && point < 0xe000)) point = 0xfffd;
  const int more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  constexpr std::array<std::uint32_t, 4> kLead{0, 0xc0, 0xe0, 0xf0};
  text += static_cast<char>(kLead.at(more) | point >> (6 * more));
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | (point >> (6 * i) & 63));
}

std::string utf8_of(std::string_view units, size_t width) {
  std::string text;
  text.reserve(units.size() / width);
  for (size_t at = 0; at < units.size(); at += width) {
    append_utf8(text, width == 1   ? member<std::uint8_t>(units, at)
                      : width == 2 ? member<std::uint16_t>(units, at)
                                   : member<std::uint32_t>(units, at));
  }
  return text;
}

// An object's header and what follows it, in one read if it is short.
class ObjectStart {
 public:
  ObjectStart(Memory& memory, Address address)
      : memory_(memory), address_(address), size_(memory.read_some(address, buffer_)) {}

  std::string_view bytes() const { return {buffer_.data(), size_}; }

  std::optional<std::string> part(size_t offset, size_t size) const {
    if (offset + size <= size_) return std::string(bytes().substr(offset, size));
    return memory_.bytes(address_ + offset, size);
  }

 private:
  Memory& memory_;
  Address address_;
  std::array<char, kFirstReadBytes> buffer_{};
  size_t size_;
};

// Such as "<string>". It is made and freed all the time, often at the addresses of the last.
bool is_generated(std::string_view file) {
  return file.starts_with('<') && !file.starts_with("<frozen ");
}

}  // namespace

std::vector<Code> CodeReader::codes_at(std::vector<Address> addresses) {
  const Layout& layout = runtime_.layout;
  const size_t size = std::max(layout.code.bytecode, layout.code.line_table + 8);
  std::sort(addresses.begin(), addresses.end());
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
  std::vector<Code> codes;
  codes.reserve(addresses.size());
  for (auto next = addresses.begin(); next != addresses.end();) {
    const Address start = *next;
    // No page that is not mapped fits between these.
    const auto end = std::find_if(next, addresses.end(),
                                  [&](Address of) { return of - start >= kSmallestPage; });
    const auto bytes = memory_.bytes(start, *(end - 1) - start + size);
    for (; bytes && next != end; ++next) {
      std::string header = bytes->substr(*next - start, size);
      if (member(header, layout.object.type) == runtime_.code_type)
        codes.push_back({*next, std::move(header)});
    }
    next = end;
  }
  return codes;
}

std::optional<Frame> CodeReader::innermost_frame(const Code& code, std::int64_t position) {
  auto frame = read_frame(code, position);
  if (frame) frame->call = read_call(code, position);
  return frame;
}

std::optional<Frame> CodeReader::outer_frame(const Code& code, std::int64_t position) {
  // A freed code object's address is used again. Without a serial number the new one can even have
  // the same header, if its strings also lie where the old ones did.
  const bool has_serial = runtime_.layout.code.serial.has_value();
  const size_t identity = identity_of(code);
  const std::pair key(code.address, position);
  const auto found = cache_.find(key);
  if (found != cache_.end() && found->second.identity == identity) {
    Cached& cached = found->second;
    if (has_serial || (++cached.uses % kUsesBetweenChecks != 0 && !is_generated(*cached.file)))
      return Frame{*cached.file, cached.function, cached.line};
  }

  auto frame = read_frame(code, position);
  if (!frame) return std::nullopt;
  if (cached_bytes_ > kMostCachedBytes) {
    cache_.clear();
    files_.clear();
    cached_bytes_ = 0;
  }
  constexpr size_t kNodeBytes = 64;
  const auto [file, is_new_file] = files_.insert(frame->file);
  if (is_new_file) cached_bytes_ += kNodeBytes + file->size();
  Cached& cached = cache_[key];
  if (!cached.file || cached.function != frame->function)
    cached_bytes_ += kNodeBytes + sizeof cached + frame->function.size();
  cached = {identity, &*file, frame->function, frame->line};
  return frame;
}

size_t CodeReader::identity_of(const Code& code) const {
  const auto& at = runtime_.layout.code;
  const std::array<std::uint64_t, 7> fixed{
      member(code.header, at.file),
      member(code.header, at.name),
      member(code.header, at.names),
      member(code.header, at.line_table),
      member(code.header, runtime_.minor <= 10 ? at.bytecode : runtime_.layout.object.length),
      member<std::uint32_t>(code.header, at.first_line),
      at.serial ? member<std::uint32_t>(code.header, *at.serial) : 0};
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(&fixed), sizeof fixed});
}

std::optional<Frame> CodeReader::read_frame(const Code& code, std::int64_t position) {
  const auto& at = runtime_.layout.code;
  auto file = read_string(member(code.header, at.file));
  auto function = read_string(member(code.header, at.name));
  const auto table = read_bytes(member(code.header, at.line_table), kLongestLineTable);
  if (!file || !function || !table) return std::nullopt;
  const int first_line = std::max(member<int>(code.header, at.first_line), 0);
  const int line = position < 0 ? first_line
                                : line_at(runtime_.minor, *table, first_line,
                                          static_cast<std::uint32_t>(position));
  return Frame{std::move(*file), std::move(*function), line};
}

std::string CodeReader::read_call(const Code& code, std::int64_t position) {
  if (position < 0 || position > kLastCallPosition) return {};
  const Layout& layout = runtime_.layout;
  const size_t size = 2 * static_cast<size_t>(position + 1);
  const auto bytecode = runtime_.minor <= 10
                            ? read_bytes(member(code.header, layout.code.bytecode), size)
                            : memory_.bytes(code.address + layout.code.bytecode, size);
  if (!bytecode || bytecode->size() != size) return {};
  const auto index = called_name(runtime_.minor, *bytecode);
  if (!index) return {};
  const ObjectStart names(memory_, member(code.header, layout.code.names));
  if (*index >= member(names.bytes(), layout.object.length)) return {};
  const auto item = names.part(layout.object.tuple_items + size_t{8} * *index, 8);
  return item ? read_string(member(*item, 0)).value_or("") : "";
}

std::optional<std::string> CodeReader::read_string(Address address) {
  const auto& at = runtime_.layout.object;
  const ObjectStart object(memory_, address);
  const auto state = member<std::uint8_t>(object.bytes(), at.string_state);
  const size_t width = state >> 2 & 7;
  const bool is_compact = (state & 0x20) != 0;
  const bool is_ascii = (state & 0x40) != 0;
  if (width != 1 && width != 2 && width != 4) return std::nullopt;
  if (is_compact && member(object.bytes(), at.type) != runtime_.string_type) return std::nullopt;
  const size_t size = width * std::min<size_t>(member(object.bytes(), at.length), kLongestName);
  // A subclass of str keeps its text apart.
  const auto units = is_compact ? object.part(is_ascii ? at.ascii_text : at.wide_text, size)
                                : memory_.bytes(member(object.bytes(), at.wide_text), size);
  if (!units) return std::nullopt;
  return utf8_of(*units, width);
}

std::optional<std::string> CodeReader::read_bytes(Address address, size_t most) {
  const auto& at = runtime_.layout.object;
  const ObjectStart object(memory_, address);
  if (object.bytes().size() < at.bytes) return std::nullopt;
  return object.part(at.bytes, std::min<size_t>(member(object.bytes(), at.length), most));
}

}  // namespace gputape::sources::python

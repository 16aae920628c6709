#include "sources/python/modules.hpp"

#include <elf.h>

#include <algorithm>
#include <charconv>

#include "base/text.hpp"
#include "os/files/files.hpp"

namespace gputape::sources::python {
namespace {

constexpr size_t kMostModules = 8;
constexpr size_t kMostSegments = 64;
constexpr size_t kMostDynamicEntries = 512;
constexpr size_t kLongestHashChain = 256;
constexpr size_t kLongestMapsLine = 8192;

// "python", "python3.13t" or "libpython3.9.so.1.0", but not "python-helper".
bool names_python(std::string_view path) {
  std::string_view name = path.substr(path.rfind('/') + 1);
  if (name.starts_with("lib")) name.remove_prefix(3);
  if (!name.starts_with("python")) return false;
  name.remove_prefix(6);
  return name.empty() || name[0] == ' ' || name[0] == '2' || name[0] == '3';
}

// A module is a private mapping of a file's start, and then one of its code. Nothing else is ever
// read, since a read of a device's mapping would reach its driver.
class ModuleList {
 public:
  void add_line(std::string_view line) {
    const size_t path_at = line.find('/');
    if (path_at == std::string_view::npos) return;
    const std::string_view path = line.substr(path_at);
    const bool is_named = names_python(path);
    if ((!modules_.empty() && !is_named) || modules_.size() == kMostModules) return;
    const auto fields = split(line.substr(0, path_at), ' ');
    if (fields.size() < 3 || fields[1].size() != 4 || fields[1][3] != 'p') return;
    if (fields[2].find_first_not_of('0') == std::string_view::npos) {
      std::from_chars(line.begin(), line.end(), header_, 16);
      path_ = path;
    }
    if (fields[1][2] == 'x' && path == path_) {
      modules_.push_back({header_, is_named});
      path_.clear();
    }
  }

  const std::vector<Module>& modules() const { return modules_; }

 private:
  std::vector<Module> modules_;
  Address header_ = 0;
  std::string path_;
};

std::vector<Elf64_Phdr> segments_at(Memory& memory, Address header) {
  const auto elf = memory.value<Elf64_Ehdr>(header);
  if (!elf || std::memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0) return {};
  if (elf->e_ident[EI_CLASS] != ELFCLASS64 || elf->e_phnum > kMostSegments) return {};
  std::vector<Elf64_Phdr> segments(elf->e_phnum);
  const std::span into(reinterpret_cast<char*>(segments.data()),
                       segments.size() * sizeof(Elf64_Phdr));
  if (!memory.read(header + elf->e_phoff, into)) return {};
  return segments;
}

const Elf64_Phdr* first_segment(const std::vector<Elf64_Phdr>& segments, Elf64_Word type) {
  const auto found = std::find_if(segments.begin(), segments.end(),
                                  [&](const Elf64_Phdr& of) { return of.p_type == type; });
  return found == segments.end() ? nullptr : &*found;
}

// An ELF file, as it would lie in memory at the addresses that it was linked for.
class LinkedFile : public Memory {
 public:
  explicit LinkedFile(int fd) : file_(fd), segments_(segments_at(file_, 0)) {}

  size_t read_some(Address address, std::span<char> into) override {
    for (const Elf64_Phdr& of : segments_) {
      if (of.p_type == PT_LOAD && address - of.p_vaddr < of.p_filesz)
        return file_.read_some(address - of.p_vaddr + of.p_offset, into);
    }
    return 0;
  }

  Address header() const {
    const Elf64_Phdr* first = first_segment(segments_, PT_LOAD);
    return first ? first->p_vaddr : 0;
  }

 private:
  ProcessMemory file_;
  std::vector<Elf64_Phdr> segments_;
};

}  // namespace

std::vector<Module> candidate_modules(int maps_fd) {
  ModuleList list;
  std::string line;
  os::read_pieces(maps_fd, [&](std::string_view piece) {
    for (size_t end = 0; end != std::string_view::npos; piece.remove_prefix(end + 1)) {
      end = piece.find('\n');
      if (line.size() < kLongestMapsLine) line += piece.substr(0, end);
      if (end == std::string_view::npos) break;
      list.add_line(line);
      line.clear();
    }
  });
  return list.modules();
}

Symbols::Symbols(Memory& memory, std::span<const Module> modules) : memory_(memory) {
  for (const Module& of : modules) {
    if (const auto table = table_at(of.header)) tables_.push_back(*table);
  }
}

std::optional<Symbols::Table> Symbols::table_at(Address header) const {
  const std::vector<Elf64_Phdr> segments = segments_at(memory_, header);
  const Elf64_Phdr* first = first_segment(segments, PT_LOAD);
  const Elf64_Phdr* dynamic = first_segment(segments, PT_DYNAMIC);
  if (!first || !dynamic) return std::nullopt;

  Table table{.bias = header - (first->p_vaddr - first->p_offset)};
  const size_t count = std::min<size_t>(dynamic->p_memsz / sizeof(Elf64_Dyn), kMostDynamicEntries);
  const auto entries = memory_.bytes(table.bias + dynamic->p_vaddr, count * sizeof(Elf64_Dyn));
  for (size_t i = 0; entries && i < count; ++i) {
    const auto entry = member<Elf64_Dyn>(*entries, i * sizeof(Elf64_Dyn));
    if (entry.d_tag == DT_NULL) break;
    // glibc's loader adds the bias in place, and musl's does not.
    const Address at = entry.d_un.d_ptr + (entry.d_un.d_ptr < table.bias ? table.bias : 0);
    if (entry.d_tag == DT_SYMTAB) table.symbols = at;
    if (entry.d_tag == DT_STRTAB) table.names = at;
    if (entry.d_tag == DT_GNU_HASH) table.gnu_hash = at;
    if (entry.d_tag == DT_HASH) table.sysv_hash = at;
  }
  if (table.symbols == 0 || table.names == 0) return std::nullopt;
  return table;
}

std::optional<Address> Symbols::find(std::string_view name) const {
  for (const Table& table : tables_) {
    const auto found =
        table.gnu_hash != 0 ? find_by_gnu_hash(table, name) : find_by_sysv_hash(table, name);
    if (found) return found;
  }
  return std::nullopt;
}

std::optional<Address> Symbols::defined_at(const Table& table, std::uint64_t index,
                                           std::string_view name) const {
  const auto symbol = memory_.value<Elf64_Sym>(table.symbols + index * sizeof(Elf64_Sym));
  if (!symbol || symbol->st_shndx == SHN_UNDEF) return std::nullopt;
  if (memory_.bytes(table.names + symbol->st_name, name.size() + 1) != std::string(name) + '\0')
    return std::nullopt;
  return table.bias + symbol->st_value;
}

std::optional<Address> Symbols::find_by_gnu_hash(const Table& table, std::string_view name) const {
  struct Header {
    std::uint32_t buckets, first_symbol, filter_words, filter_shift;
  };
  const auto header = memory_.value<Header>(table.gnu_hash);
  if (!header || header->buckets == 0) return std::nullopt;
  std::uint32_t hash = 5381;
  for (const char letter : name) hash = hash * 33 + static_cast<unsigned char>(letter);

  const Address buckets = table.gnu_hash + sizeof(Header) + Address{8} * header->filter_words;
  const Address chains = buckets + Address{4} * header->buckets;
  const auto first = memory_.value<std::uint32_t>(buckets + Address{4} * (hash % header->buckets));
  if (!first || *first == 0) return std::nullopt;
  for (std::uint64_t index = *first; index < *first + kLongestHashChain; ++index) {
    const auto link = memory_.value<std::uint32_t>(chains + 4 * (index - header->first_symbol));
    if (!link) break;
    if ((*link | 1) == (hash | 1)) {
      if (const auto found = defined_at(table, index, name)) return found;
    }
    if (*link & 1) break;
  }
  return std::nullopt;
}

std::optional<Address> Symbols::find_by_sysv_hash(const Table& table, std::string_view name) const {
  const Address count = memory_.value<std::uint32_t>(table.sysv_hash).value_or(0);
  if (count == 0) return std::nullopt;
  std::uint32_t hash = 0;
  for (const char letter : name) {
    hash = (hash << 4) + static_cast<unsigned char>(letter);
    hash = (hash ^ ((hash >> 24) & 0xf0)) & 0x0fffffff;
  }

  const Address buckets = table.sysv_hash + 8;
  Address link = buckets + 4 * (hash % count);
  for (size_t step = 0; step < kLongestHashChain; ++step) {
    const Address index = memory_.value<std::uint32_t>(link).value_or(0);
    if (index == 0) break;
    if (const auto found = defined_at(table, index, name)) return found;
    link = buckets + 4 * (count + index);
  }
  return std::nullopt;
}

bool file_defines(int fd, std::string_view name) {
  LinkedFile file(fd);
  const Module whole{.header = file.header()};
  return Symbols(file, {&whole, 1}).find(name).has_value();
}

}  // namespace gputape::sources::python

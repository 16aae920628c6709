#pragma once

// The executable and the libraries of a process that may hold CPython, and their dynamic symbols.
// These are read from its memory, so the files may be deleted, replaced or in a container.

#include <vector>

#include "sources/python/memory.hpp"

namespace gputape::sources::python {

struct Module {
  Address header = 0;
  bool is_named_python = false;
};

// From a descriptor of /proc/PID/maps. The executable comes first, as it does for the loader.
std::vector<Module> candidate_modules(int maps_fd);

class Symbols {
 public:
  // Passes over what is no 64-bit ELF module.
  Symbols(Memory& memory, std::span<const Module> modules);

  // In the first module that defines it.
  std::optional<Address> find(std::string_view name) const;

 private:
  struct Table {
    Address bias = 0;
    Address symbols = 0;
    Address names = 0;
    Address gnu_hash = 0;
    Address sysv_hash = 0;
  };

  std::optional<Table> table_at(Address header) const;
  std::optional<Address> defined_at(const Table& table, std::uint64_t index,
                                    std::string_view name) const;
  std::optional<Address> find_by_gnu_hash(const Table& table, std::string_view name) const;
  std::optional<Address> find_by_sysv_hash(const Table& table, std::string_view name) const;

  Memory& memory_;
  std::vector<Table> tables_;
};

// Whether an ELF file defines that dynamic symbol.
bool file_defines(int fd, std::string_view name);

}  // namespace gputape::sources::python

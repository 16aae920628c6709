"""Prints src/sources/python/opcodes.hpp, given one interpreter of each version, the oldest first.

Each opcode gets the letter of an `Operation` in src/sources/python/calls.cpp. Only instructions
that can stand inside an expression need one.
"""

from __future__ import annotations

import dis
import opcode
import re
import subprocess
import sys

MINOR = sys.version_info.minor

# The first pattern that matches an instruction's whole name gives its letter.
OPERATIONS = [
    ("!", "LINE|INSTRUCTION|ENTER_EXECUTOR"),
    ("-", "NOP|NOT_TAKEN|RESUME|KW_NAMES|MAKE_CELL"),
    ("x", "EXTENDED_ARG"),
    ("P", "LOAD_FAST.*_LOAD_FAST.*"),
    ("p", "LOAD_(CONST|FAST.*|DEREF|CLASSDEREF|CLOSURE|SMALL_INT|COMMON_CONSTANT|LOCALS)"),
    ("p", "COPY|DUP_TOP"),
    ("0", "PUSH_NULL"),
    ("D", "STORE_FAST_STORE_FAST|MAP_ADD" + ("|END_FOR" if MINOR == 12 else "")),
    ("d", "POP_(TOP|ITER|JUMP_BACKWARD_.*)|END_FOR|STORE_(FAST|DEREF|NAME|GLOBAL)"),
    ("d", "LIST_(APPEND|EXTEND)|SET_(ADD|UPDATE)|DICT_(MERGE|UPDATE)"),
    ("1", "UNARY_.*|TO_BOOL|GET_(ITER|AWAITABLE|YIELD_FROM_ITER)|LIST_TO_TUPLE|YIELD_VALUE"),
    ("1", "FORMAT_SIMPLE|CONVERT_VALUE|CALL_INTRINSIC_1|STORE_FAST_LOAD_FAST|LOAD_FROM_DICT_.*"),
    ("3", "BINARY_SLICE"),
    ("2", "BINARY_.*|(COMPARE|IS|CONTAINS)_OP|FORMAT_WITH_SPEC|SET_FUNCTION_ATTRIBUTE"),
    ("2", "YIELD_FROM|END_SEND"),
    ("s", "SWAP"),
    ("r", "ROT_TWO"),
    ("R", "ROT_THREE"),
    ("b", "BUILD_(TUPLE|LIST|SET|STRING|SLICE)"),
    ("B", "BUILD_MAP"),
    ("K", "BUILD_CONST_KEY_MAP"),
    ("f", "FORMAT_VALUE"),
    ("F" if MINOR <= 12 else "1", "MAKE_FUNCTION"),
    ("n", "LOAD_NAME"),
    ("g", "LOAD_GLOBAL"),
    ("a", "LOAD_ATTR"),
    ("m", "LOAD_METHOD"),
    ("u", "LOAD_SUPER_ATTR"),
    ("q", "PRECALL"),
    ("c", "CALL|CALL_FUNCTION"),
    ("M", "CALL_METHOD"),
    ("k", "CALL_KW|CALL_FUNCTION_KW"),
    ("*", "CALL_FUNCTION_EX"),
    ("j", "JUMP_FORWARD"),
    ("J", "JUMP_ABSOLUTE"),
    ("i" if MINOR == 11 else "y", "SEND"),
    ("i", "POP_JUMP_.*"),
    ("o", "JUMP_IF_.*_OR_POP"),
    ("t" if MINOR >= 12 else ".", "FOR_ITER"),
    ("e", "RETURN_(VALUE|CONST)|RAISE_VARARGS|RERAISE|JUMP_BACKWARD.*"),
    (".", ".*"),
]

HEADER = """\
#pragma once

// Made by scripts/python_opcodes.py from each version's own list of opcodes.

#include <array>
#include <string_view>

namespace gputape::sources::python {

// Both have a character for each opcode. A specialised one has those of its plain form.
struct Opcodes {
  std::string_view operations;
  std::string_view caches;  // '0' and how many units of two bytes follow the instruction
};

// clang-format off
inline constexpr auto kOpcodes = std::to_array<Opcodes>({
%s});
// clang-format on

}  // namespace gputape::sources::python"""


def literal(characters: list[str]) -> str:
    text = "".join(characters)
    return "\n     ".join(f'"{text[at : at + 64]}"' for at in range(0, 256, 64))


def own_table() -> str:
    plain_names = getattr(dis, "deoptmap", {})
    cache_sizes = getattr(opcode, "_inline_cache_entries", {})
    if isinstance(cache_sizes, list):
        cache_sizes = dict(zip(opcode.opname, cache_sizes))
    operations, caches = ["!"] * 256, ["0"] * 256
    for name, number in getattr(dis, "_all_opmap", opcode.opmap).items():
        if number < 256:
            plain = plain_names.get(name, name).removeprefix("INSTRUMENTED_")
            operations[number] = next(of for of, names in OPERATIONS if re.fullmatch(names, plain))
            caches[number] = chr(ord("0") + cache_sizes.get(plain, 0))
    return f"    // 3.{MINOR}\n    {{{literal(operations)},\n     {literal(caches)}}},"


if __name__ == "__main__":
    if len(sys.argv) == 1:
        print(own_table())
    else:
        tables = [subprocess.check_output([of, __file__], text=True) for of in sys.argv[1:]]
        print(HEADER % "".join(tables))

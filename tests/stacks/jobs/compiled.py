"""Compiles modules of the standard library, and holds the probe's decoding of every instruction to
this interpreter's own lines and to the syntax tree. Prints the counts and the mistakes as JSON."""

import ast
import collections
import dis
import json
import pathlib
import subprocess
import sys

probe, *patterns = sys.argv[1:]
library = pathlib.Path(ast.__file__).parent
MINOR = sys.version_info.minor
CALLS = {"CALL", "PRECALL", "CALL_KW", "CALL_METHOD"}
CALLS |= {"CALL_FUNCTION", "CALL_FUNCTION_KW", "CALL_FUNCTION_EX"}


def codes_in(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            yield from codes_in(constant)


def numbered(tree):
    """Gives each call a line of its own, by which its instruction is found, and lists their names.
    Whatever else calls, such as a decorator or the end of a `with`, stays on the first line."""
    names = {}
    for node in ast.walk(tree):
        if hasattr(node, "lineno"):
            node.lineno = node.end_lineno = 1
            node.col_offset = node.end_col_offset = 0
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            node.lineno = node.end_lineno = node.func.lineno = node.func.end_lineno = len(names) + 2
            names[node.lineno] = getattr(node.func, "attr", getattr(node.func, "id", None))
    for node in ast.walk(tree):
        for index, of in enumerate(getattr(node, "decorator_list", [])):
            # A decorator that is a call would share that call's line.
            if isinstance(of, ast.Call):
                node.decorator_list[index] = on_first_line(of)
            else:
                names.setdefault("decorators", set()).add(getattr(of, "attr", getattr(of, "id", 0)))
        for item in getattr(node, "items", []):
            item.context_expr = on_first_line(item.context_expr)
    return names


def on_first_line(node):
    first = {"lineno": 1, "end_lineno": 1, "col_offset": 0, "end_col_offset": 0}
    pair = ast.Tuple([node], ast.Load(), **first)
    return ast.Subscript(pair, ast.Constant(0, **first), ast.Load(), **first)


def lines_of(code):
    if MINOR == 9:
        starts, line = dict(dis.findlinestarts(code)), 0
        return [line := starts.get(at, line) for at in range(0, len(code.co_code), 2)]
    return [line or 0 for start, end, line in code.co_lines() for _ in range(start, end, 2)]


def decoded(codes):
    request = b""
    for code in codes:
        table = code.co_lnotab if MINOR == 9 else code.co_linetable
        request += b"%d %d %d:" % (code.co_firstlineno, len(code.co_code), len(table))
        request += code.co_code + table
    reply = subprocess.check_output([probe, "decode", str(MINOR)], input=request)
    for code, row in zip(codes, reply.splitlines()):
        numbers = list(map(int, row.split()))
        yield code, numbers[0::2], [None if at < 0 else code.co_names[at] for at in numbers[1::2]]


counts, mistakes = collections.Counter(), []
for path in (path for pattern in patterns for path in sorted(library.glob(pattern))):
    tree = ast.parse(path.read_bytes())
    for code, lines, _ in decoded(list(codes_in(compile(tree, path.name, "exec")))):
        counts["lines"] += len(lines)
        if lines != lines_of(code):
            mistakes.append(f"the lines of {path.name}:{code.co_name}")
    names = numbered(tree)
    decorators = names.get("decorators", set())
    for code, lines, called in decoded(list(codes_in(compile(tree, path.name, "exec")))):
        variables = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
        is_call = {of.offset // 2 for of in dis.get_instructions(code) if of.opname in CALLS}
        for position, (line, name) in enumerate(zip(lines, called)):
            wanted = names.get(line) if position in is_call else None
            is_mangled = name and wanted and wanted.startswith("__") and name.endswith(wanted)
            if name and (name == wanted or is_mangled):
                counts["named"] += 1
            elif name and not (position in is_call and name in decorators):
                mistakes.append(f"{name} for {wanted} in {path.name}:{code.co_name}")
            elif wanted and wanted not in variables:
                counts["unnamed"] += 1
                counts[f"unnamed {wanted} in {path.name}:{code.co_name}"] += 0
print(json.dumps({"counts": counts, "mistakes": mistakes}))

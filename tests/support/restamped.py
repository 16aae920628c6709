"""Many runs from one tape."""

import json
import struct
import zlib

from tape_reader import PREAMBLE, SYNC

HEADER = 1


def restamped(tape: bytes, number: int) -> bytes:
    """As if it were recorded `number` minutes later. Its length stays, as rollups hold offsets."""
    copy = bytearray(tape)
    at = len(PREAMBLE) + len(SYNC)
    while at < len(tape):
        kind, length = struct.unpack_from("<BI", tape, at)
        end = at + 5 + length
        if kind == HEADER:
            header = json.loads(tape[at + 5 : end])
            own_id, started_ms = header["id"].encode(), header["started_unix_ms"]
            record = tape[at:end].replace(own_id, b"%0*d" % (len(own_id), number))
            record = record.replace(b"%d" % started_ms, b"%d" % (started_ms + number * 60_000))
            copy[at : end + 4] = record + struct.pack("<I", zlib.crc32(record))
        at = end + 4 + len(SYNC)
    return bytes(copy)

"""The kernels of tests/programs/unwritten_kernels.cuh, and the host's side of src/abi/unwritten.h."""

import re
import struct
from collections import namedtuple
from pathlib import Path

from ptx.checked import pack

SOURCE = Path(__file__).parent / "../programs/unwritten_kernels.cuh"
POISON, WORDS, WRITTEN = pack("I", 0x8B9DE7C5), 128, 40
INPUT = pack(f"{WRITTEN}i", *range(WRITTEN)) + POISON * (WORDS - WRITTEN)
ROLE, USES = 1, [None, "used", "copied", "passed", "tiled", "spread"]
Case = namedtuple("Case", "name space use line")
Reading = namedtuple("Reading", "space use line thread address is_carried")


def read_cases():
    text = SOURCE.read_text()
    lines = {
        name: number
        for number, line in enumerate(text.split("\n"), 1)
        for name in re.findall(r"\w+", "".join(re.findall(r"^ .* // (.*)", line)))
    }
    return [
        Case(name, space, use, lines.get(name))
        for name, space, use in re.findall(r"(?m)^CASE\((\w+), (\w+), (\w+)\)", text)
    ]


CASES = read_cases()


def run(machine, module, name, description=None, data=INPUT, threads=64):
    """Returns what a fresh module reports, and what it leaves in its arrays."""
    size = 64 * (1 + len(description["sites"])) if description else 64
    reports, arrays = machine.allocate_zeros(size), [machine.allocate(4 * WORDS) for _ in "io"]
    machine.write(arrays[0], data)
    machine.write(arrays[1], POISON * WORDS)
    arguments = [pack("Q", each) for each in arrays]
    for kernel in (each for each in (description or {}).get("kernels", []) if each["name"] == name):
        starts = [arrays[offset // 8] for offset in kernel["pointers"]]
        extra = pack("QQQ", reports, 0, 1) + b"".join(pack("qq", each, each + 4 * WORDS) for each in starts)
        arguments.append(extra.ljust(kernel["launch_bytes"], b"\0"))
    machine.launch(module, name, 1, threads, 4 * WORDS, arguments)
    data, readings = machine.read(reports, size), []
    for index, site in enumerate((description or {}).get("sites", []), 1):
        ready, _, _, address, use, reader = struct.unpack_from("<IIQqqq", data, 64 * index)
        if ready and site["role"] == ROLE:
            line = next((each["line"] for each in site["frames"] if each["file"].endswith(SOURCE.name)), None)
            space, start = ("shared", 0) if reader >> 28 & 1 else ("global", arrays[0])
            readings.append(Reading(space, USES[use], line, reader & 1023, address - start, reader >> 29 & 1))
    return readings, [machine.read(each, 4 * WORDS) for each in arrays]

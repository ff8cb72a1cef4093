"""The kernels of tests/programs/race_kernels.cuh, and the host's side of src/abi/races.h."""

import re
import struct
from collections import namedtuple
from pathlib import Path

from ptx.checked import UNKNOWN, pack

SOURCE = Path(__file__).parent / "../programs/race_kernels.cuh"
SHADOW_BYTES = 344 << 20
KINDS = [None, "unordered", "scope", "volatiles", "other_barrier", "skipped"]
INPUT = pack("256i", *range(200), *[0] * 56)
Case = namedtuple("Case", "name blocks threads finding lines")
Race = namedtuple("Race", "kind lines threads")


def read_cases():
    text = SOURCE.read_text()
    return [
        Case(
            name,
            int(blocks),
            int(threads),
            finding,
            {number for number, line in enumerate(text.split("\n"), 1) if line.endswith(f"// {name}")},
        )
        for name, blocks, threads, finding in re.findall(r"(?m)^CASE\((\w+), (\d+), (\d+), (\w+)\)", text)
    ]


CASES = read_cases()


def own_line(site):
    return next(each["line"] for each in site["frames"] if each["file"].endswith(SOURCE.name))


class Detector:
    def __init__(self, machine, text, description):
        self.machine, self.module, self.sites = machine, machine.load(text), description["sites"]
        self.kernels = {each["name"]: each for each in description["kernels"]}
        self.shadow, self.serial = machine.allocate_zeros(SHADOW_BYTES), 0
        self.size = 64 * (1 + len(self.sites))
        self.reports, self.arrays = machine.allocate_zeros(self.size), [machine.allocate(1024) for _ in "io"]

    def run(self, case, has_shadow=True):
        """Returns the races so far, and what the launch left in its arrays."""
        kernel, self.serial = self.kernels[case.name], self.serial + 1
        for address, data in zip(self.arrays, (INPUT, bytes(1024)), strict=True):
            self.machine.write(address, data)
        extra = pack("QQQ", self.reports, 0, self.serial) + pack("qq", *UNKNOWN) * len(kernel["pointers"])
        extra = extra.ljust(kernel["launch_bytes"] - 16, b"\0") + pack(
            "QQ", self.shadow * has_shadow, self.serial
        )
        arguments = [pack("Q", each) for each in self.arrays]
        self.machine.launch(self.module, case.name, case.blocks, case.threads, 0, [*arguments, extra])
        return self.races(), [self.machine.read(each, 1024) for each in self.arrays]

    def races(self):
        data, races = self.machine.read(self.reports, self.size), []
        for index, site in enumerate(self.sites, 1):
            ready, _, _, kind, _, *threads, other = struct.unpack_from("<4IQ5I", data, 64 * index)
            if ready:
                assert site["role"] and data[0]
                races.append(Race(KINDS[kind], {own_line(site), own_line(self.sites[other - 1])}, threads))
        return races

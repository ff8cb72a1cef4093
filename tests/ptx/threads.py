"""The interpreter with all of a grid's threads running at once, in a seeded order."""

import mmap
import random
from collections import Counter

from ptx.instructions import encode, width
from ptx.interpreter import WINDOWS, Interpreter, Thread

ATOMICS = {
    "exch": lambda old, value: value,
    "max": max,
    "or": lambda old, value: old | value,
    "inc": lambda old, value: 0 if old >= value else old + 1,
}


class Concurrent(Interpreter):
    """A thread keeps running after an access with the chance `inertia`."""

    def __init__(self, seed, inertia):
        super().__init__()
        self.random, self.inertia = random.Random(seed), inertia

    def allocate_zeros(self, size):
        address = self.memory.allocate(0, size)
        self.memory.objects.append((address, mmap.mmap(-1, size)))
        return address

    def launch(self, module, kernel, blocks, threads, shared_bytes, arguments):
        self.grid += 1
        ready = []
        for number in range(blocks):
            block = Block(self, module, number, blocks, threads, shared_bytes)
            for lane in block.lanes:
                lane.run = lane.call(kernel, arguments)
            ready += block.lanes
        living = len(ready)
        while ready:
            lane = ready.pop(self.random.randrange(len(ready)))
            if next(lane.run, "exit") == "exit":
                lane.has_exited, living = True, living - 1
            if lane.has_exited or lane.waits_for:
                ready += lane.block.release()
            else:
                ready.append(lane)
        assert not living, "threads wait for ever"


class Block:
    def __init__(self, machine, module, number, blocks, threads, shared_bytes):
        functions, _, _, constants = module
        names, shared = machine.enter_block(module, number, blocks, threads, shared_bytes)
        names["%total_smem_size"] = shared.top - WINDOWS["shared"]
        self.arrivals = Counter()
        self.lanes = [
            Lane(machine, functions, names | {"%tid.x": index, "%laneid": index % 32}, shared, constants)
            for index in range(threads)
        ]
        for lane in self.lanes:
            lane.block = self

    def release(self):
        """The waiting threads that may go on."""
        living = [lane for lane in self.lanes if not lane.has_exited]
        waiting = Counter(lane.waits_for for lane in living)
        released = []
        for meeting, count in waiting.items():
            if meeting and meeting[0] == "warp":
                is_full = count == sum(meeting[1] >> lane.names["%tid.x"] & 1 for lane in living)
            else:
                is_full = meeting and count + self.arrivals[meeting] >= (meeting[2] or len(living))
            if is_full:
                self.arrivals[meeting] = 0
                released += [lane for lane in living if lane.waits_for == meeting]
        for lane in released:
            lane.waits_for, lane.offers = None, {each.names["%laneid"]: each.offer for each in released}
        return released


class Lane(Thread):
    waits_for, offer, has_exited = None, None, False

    def perform(self, frame, words, kinds, operands):
        name = words[0]
        if name == "shfl" or words[:2] == ["bar", "warp"]:
            yield from self.meet_warp(frame, words, operands)
        elif name in ("bar", "barrier"):
            meeting = ("block", *[self.value(frame, each) for each in [*operands, "0"][:2]])
            if "arrive" in words:
                self.block.arrivals[meeting] += 1
                meeting = ("warp", 1 << self.names["%tid.x"])
            self.waits_for = meeting
            yield
        else:
            is_seen = name in ("ld", "st", "atom", "red") and not {"param", "local"} & set(words)
            if is_seen and self.machine.random.random() >= self.machine.inertia:
                yield
            yield from super().perform(frame, words, kinds, operands)

    def meet_warp(self, frame, words, operands):
        mask = encode(self.value(frame, operands[-1]), "b32")
        self.offer = self.value(frame, operands[1]) if words[0] == "shfl" else None
        self.waits_for = ("warp", mask << self.names["%tid.x"] // 32 * 32)
        yield
        if "bfly" in words:
            frame[operands[0].split("|")[0]] = self.offers[
                self.names["%laneid"] ^ self.value(frame, operands[2])
            ]

    def execute(self, frame, words, kinds, operands):
        name = words[0]
        if name == "isspacep":
            window = self.value(frame, operands[1]) >> 32 << 32
            is_global = window not in WINDOWS.values()
            frame[operands[0]] = int(is_global if words[1] == "global" else window == WINDOWS[words[1]])
        elif name in ("atom", "red") and (operation := next(filter(None, map(ATOMICS.get, words)), None)):
            size, space = width(kinds[0]) // 8, "shared" if "shared" in words else None
            view = self.view(self.address(frame, operands[-2], space), size, size)
            old = int.from_bytes(view, "little")
            view[:] = operation(old, encode(self.value(frame, operands[-1]), kinds[0])).to_bytes(
                size, "little"
            )
            if name == "atom":
                frame[operands[0]] = old
        elif name != "fence":
            super().execute(frame, words, kinds, operands)

"""Runs small kernels without a GPU. It shares no code with the rewriter, and is stricter than the hardware:
any access outside an object, or misaligned, raises StrayAccess."""

import itertools
import re
from dataclasses import dataclass, field

from ptx.instructions import calculate, decode, encode, width

WINDOWS = {"shared": 0x7E00 << 32, "local": 0x7D00 << 32, "param": 0x7D00 << 32, "const": 0x7C00 << 32}
KIND = re.compile(r"[bsuf]\d+|pred")
VARIABLE = re.compile(
    r"\.(global|shared|local|const|param)\b.*?\.[bsuf](\d+)[^;=]*? ([\w$]+)(?:\[(\d*)\])?(?: = (.*))?$"
)
UNSET = 0xDEAD0000BEEF0001  # in a register that was never written


class StrayAccess(Exception):
    pass


@dataclass
class Function:
    parameters: list
    results: list
    code: list = field(default_factory=list)
    labels: dict = field(default_factory=dict)
    variables: list = field(default_factory=list)


def variable(text):
    """Space, name, size, bytes of an element and initial values."""
    space, bits, name, count, values = VARIABLE.search(" ".join(text.split())).groups()
    element = int(bits) // 8
    return space, name, element * (1 if count is None else int(count or 0)), element, values


def read_function(results, parameters, body):
    function = Function(
        *(
            [variable(each) for each in (part or "").split(",") if each.strip()]
            for part in (parameters, results)
        )
    )
    for statement in body.split(";"):
        statement = statement.lstrip("{} \t\n")
        while label := re.match(r"([\w$]+)\s*:(?!:)", statement):
            function.labels[label[1]] = len(function.code)
            statement = statement[label.end() :].lstrip("{} \t\n")
        if statement.startswith((".local", ".shared", ".param")):
            function.variables.append(variable(statement))
        elif statement and not statement.startswith("."):
            guard, opcode, rest = re.match(r"(?:@(\S+)\s+)?([\w.:]+)(.*)", statement, re.S).groups()
            words = opcode.split(".")
            operands = re.findall(r"[{(].*?[})]|[^,]+", re.sub(r"\s", "", rest))
            function.code.append((guard, words, [word for word in words if KIND.fullmatch(word)], operands))
    return function


class Memory:
    def __init__(self, start):
        self.objects, self.top = [], start

    def allocate(self, size, gap=4096):
        address, self.top = self.top, (self.top + size + gap + 255) & ~255
        self.objects.append((address, bytearray(b"\xa5" * size)))
        return address

    def view(self, address, size):
        for start, data in reversed(self.objects):
            if start <= address and address + size <= start + len(data):
                return memoryview(data)[address - start : address - start + size]
        raise StrayAccess(f"{size} bytes at {address:#x}")


class Interpreter:
    """Has the methods of driver.Gpu."""

    is_real = False

    def __init__(self):
        self.memory, self.grid, self.judgements = Memory(0x7F00 << 32), 0, 0

    def allocate(self, size):
        return self.memory.allocate(size)

    def write(self, address, data):
        self.memory.view(address, len(data))[:] = data

    def read(self, address, size):
        return bytes(self.memory.view(address, size))

    def load(self, text):
        text = re.sub(r"//.*|\.(loc|file)\s.*", "", text.split(".section")[0])
        functions, symbols, shared, constants = {}, {}, [], Memory(WINDOWS["const"])
        heading = re.compile(r"\.(?:entry|func)\s*(?:\(([^)]*)\))?\s*([\w$]+)\s*(?:\(([^)]*)\))?[^{;]*([{;])")
        outside, at = "", 0
        while found := heading.search(text, at):
            outside, at, depth = outside + text[at : found.start()] + ";", found.end(), found[4] == "{"
            while depth:
                at = re.compile("[{}]").search(text, at).end()
                depth += 1 if text[at - 1] == "{" else -1
            if found[4] == "{":
                functions[found[2]] = read_function(found[1], found[3], text[found.end() : at])
        symbols |= {name: number for number, name in enumerate(functions, 1)}
        for declared in [
            variable(each) for each in outside.split(";") if re.search(r"\.(global|shared|const)", each)
        ]:
            space, name, size, element, values = declared
            if space == "shared":
                shared.append(declared)
                continue
            memory = constants if space == "const" else self.memory
            address = memory.allocate(size)
            numbers = [symbols.get(each) or int(each) for each in re.findall(r"[\w$-]+", values or "")]
            data = b"".join(encode(each, f"b{element * 8}").to_bytes(element, "little") for each in numbers)
            memory.view(address, size)[:] = data.ljust(size, b"\0")
            symbols[name] = address - WINDOWS.get(space, 0)
        shared += [
            each for function in functions.values() for each in function.variables if each[0] == "shared"
        ]
        return functions, symbols, shared, constants

    def enter_block(self, module, block, blocks, threads, shared_bytes):
        """Returns the values of the names that its threads share, and its shared memory."""
        _, symbols, variables, _ = module
        shared = Memory(WINDOWS["shared"] + 1024)
        names = {
            name: shared.allocate(size or shared_bytes) - WINDOWS["shared"] for _, name, size, *_ in variables
        }
        names |= symbols | {"%gridid": self.grid, "%dynamic_smem_size": shared_bytes}
        for axis in "yz":
            names |= {f"%tid.{axis}": 0, f"%ctaid.{axis}": 0, f"%ntid.{axis}": 1, f"%nctaid.{axis}": 1}
        return names | {"%ctaid.x": block, "%nctaid.x": blocks, "%ntid.x": threads}, shared

    def launch(self, module, kernel, blocks, threads, shared_bytes, arguments):
        functions, _, _, constants = module
        self.grid += 1
        for block in range(blocks):
            names, shared = self.enter_block(module, block, blocks, threads, shared_bytes)
            runs = [
                Thread(self, functions, names | {"%tid.x": index}, shared, constants).call(kernel, arguments)
                for index in range(threads)
            ]
            for _ in itertools.zip_longest(*runs):  # from barrier to barrier
                pass


class Thread:
    def __init__(self, machine, functions, names, shared, constants):
        self.machine, self.functions, self.names, self.steps = machine, functions, names, 0
        self.local = Memory(WINDOWS["local"] + 0xFFF000)
        self.windows = {WINDOWS["shared"]: shared, WINDOWS["local"]: self.local, WINDOWS["const"]: constants}

    def view(self, address, size, alignment=1):
        if address % alignment:
            raise StrayAccess(f"misaligned at {address:#x}")
        return self.windows.get(address >> 32 << 32, self.machine.memory).view(address, size)

    def value(self, frame, text):
        if text in frame:
            return frame[text]
        if text in self.names:
            return self.names[text]
        if text[0] == "!":
            return 1 - self.value(frame, text[1:])
        if "+" in text:
            return sum(self.value(frame, term) for term in text.split("+"))
        if text[0] in "-0123456789":
            return int(text.rstrip("U").replace("0f", "0x", text.startswith("0f")), 0)
        return UNSET

    def address(self, frame, text, space):
        address = self.value(frame, text[1:-1])
        return WINDOWS[space] + encode(address, "b32") if space in WINDOWS else encode(address, "b64")

    def call(self, name, arguments):
        """Yields at each barrier, and returns the bytes of its result."""
        function, frame, saved = self.functions[name], {}, (len(self.local.objects), self.local.top)
        self.machine.judgements += name == "__cuwhy_judge"
        for space, each, size, *_ in function.parameters + function.results + function.variables:
            if space != "shared":
                size = max(size, 64) if space == "param" else size  # the names of arguments are used again
                frame[each] = self.local.allocate(size) - WINDOWS["local"]
        for (_, each, size, *_), data in zip(function.parameters, arguments, strict=True):
            self.view(WINDOWS["local"] + frame[each], size)[:] = data[:size]
        at = 0
        while at < len(function.code):
            guard, words, kinds, operands = function.code[at]
            at, self.steps = at + 1, self.steps + 1
            assert self.steps < 500_000, "the kernel does not end"
            if guard and not self.value(frame, guard):
                continue
            if words[0] == "ret":
                break
            if words[0] == "bra":
                at = function.labels[operands[0]]
            else:
                yield from self.perform(frame, words, kinds, operands)
        result = [bytes(self.view(WINDOWS["local"] + frame[each[1]], 64)) for each in function.results]
        del self.local.objects[saved[0] :]
        self.local.top = saved[1]
        return result

    def perform(self, frame, words, kinds, operands):
        if words[0] in ("bar", "barrier"):
            yield
        elif words[0] == "call":
            yield from self.call_from(frame, operands)
        else:
            self.execute(frame, words, kinds, operands)

    def call_from(self, frame, operands):
        results, target, arguments = [*(operands if operands[0][0] == "(" else ["()", *operands]), "()"][:3]
        arguments = [
            self.view(WINDOWS["local"] + frame[each], 64)
            if each.startswith("param")
            else encode(self.value(frame, each), "b64").to_bytes(8, "little")
            for each in re.findall(r"[^(),]+", arguments)
        ]
        name = list(self.functions)[self.value(frame, target) - 1]
        for data in (yield from self.call(name, arguments)):
            if results.startswith("(%"):
                frame[results[1:-1]] = int.from_bytes(data[:8], "little")
            else:
                self.view(WINDOWS["local"] + frame[results[1:-1]], 64)[:] = data

    def execute(self, frame, words, kinds, operands):
        name, space = words[0], next((word for word in words if word in WINDOWS), None)
        if name in ("ld", "ldu", "st", "atom", "red"):
            self.access(frame, words, kinds[0], operands, space)
        elif name == "cp" and operands[1:]:
            size = self.value(frame, operands[2])
            length = self.value(frame, operands[-1])
            data = bytes(self.view(self.address(frame, operands[1], None), length, size)) if length else b""
            self.view(self.address(frame, operands[0], "shared"), size, size)[:] = data.ljust(size, b"\0")
        elif name == "cvta":
            shift = WINDOWS.get(space, 0) * (-1 if "to" in words else 1)
            frame[operands[0]] = encode(self.value(frame, operands[1]) + shift, "b64")
        elif name == "mov" and "{" in (operands[0][0], operands[1][0]):
            targets, sources = (each.strip("{}").split(",") for each in operands)
            bits = width(kinds[0]) // len(sources)
            whole = sum(
                encode(self.value(frame, each), f"b{bits}") << bits * i for i, each in enumerate(sources)
            )
            bits = width(kinds[0]) // len(targets)
            frame |= {each: encode(whole >> bits * i, f"b{bits}") for i, each in enumerate(targets)}
        elif name not in ("membar", "cp"):
            frame[operands[0]] = calculate(words, kinds, [self.value(frame, each) for each in operands[1:]])

    def access(self, frame, words, kind, operands, space):
        name, size, kind = words[0], width(kind) // 8, kind.replace("f", "b")
        place = 0 if name in ("st", "red") else 1
        elements = operands[1 - place].strip("{}").split(",")
        view = self.view(
            self.address(frame, operands[place], space), size * len(elements), size * len(elements)
        )
        for i, element in enumerate(elements):
            part = view[i * size : (i + 1) * size]
            old = int.from_bytes(part, "little")
            if name in ("st", "atom", "red"):
                new = self.value(frame, element if name == "st" else operands[-1])
                if "cas" in words:
                    new = new if old == encode(self.value(frame, operands[2]), kind) else old
                part[:] = encode(new + old if "add" in words else new, kind).to_bytes(size, "little")
            if place:
                frame[element] = encode(decode(old, kind), "b64")

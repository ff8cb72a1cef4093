"""What PTX's arithmetic instructions compute. Values are unsigned integers of the type's width."""

import operator
import struct

COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
COMPARISONS |= {"lo": operator.lt, "ls": operator.le, "hi": operator.gt, "hs": operator.ge}
PLAIN = {
    "mov": lambda a: a,
    "add": operator.add,
    "sub": operator.sub,
    "neg": operator.neg,
    "not": operator.invert,
    "abs": abs,
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "fma": lambda a, b, c: a * b + c,
    "div": lambda a, b: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else -1,
    "rem": lambda a, b: abs(a) % abs(b) * (-1 if a < 0 else 1) if b else -1,
}


def width(kind):
    return 1 if kind == "pred" else int(kind[1:])


def decode(value, kind):
    bits = width(kind)
    value &= (1 << bits) - 1
    if kind == "f32":
        return struct.unpack("f", struct.pack("I", value))[0]
    return value - (value >> (bits - 1) << bits) if kind[0] == "s" else value


def encode(value, kind):
    if kind == "f32":
        return struct.unpack("I", struct.pack("f", value))[0]
    return value & (1 << width(kind)) - 1


def multiply(words, kind, values):
    product = decode(values[0], kind) * decode(values[1], kind)
    if kind == "f32":
        return encode(product, kind)
    bits = width(kind) * (2 if "wide" in words else 1)
    return encode((product >> bits if "hi" in words else product) + sum(values[2:]), f"b{bits}")


def calculate(words, kinds, values):
    """`words` are the parts of the opcode, `kinds` its types and `values` its inputs."""
    name, kind = words[0], kinds[-1]
    if name in ("mul", "mad"):
        return multiply(words, kind, values)
    if name == "selp":
        return encode(values[0] if values[2] else values[1], f"b{width(kind)}")
    if name == "mov":
        return encode(values[0], f"b{width(kind)}")
    inputs = [decode(value, kind) for value in values]
    if name == "setp":
        result = int(COMPARISONS[words[1]](*inputs[:2]))
        return PLAIN[words[2]](result, values[2]) if len(values) > 2 else result
    if name == "cvt" and "f32" in kinds:
        return encode(inputs[0] if kinds[0] == "f32" else int(inputs[0]), kinds[0])
    if name == "clz":
        return width(kind) - inputs[0].bit_length()
    if name == "cvt":
        return encode(decode(inputs[0], kinds[0]), "b64")
    if name in ("shl", "shr"):
        distance = min(values[1] & 0xFFFFFFFF, 64)
        return encode(inputs[0] << distance if name == "shl" else inputs[0] >> distance, kind)
    if name == "bfe":
        return encode(decode(inputs[0] >> values[1], f"{kind[0]}{values[2]}"), kind)
    if name == "bfi":
        mask = (1 << values[3]) - 1 << values[2]
        return encode(inputs[1] & ~mask | inputs[0] << values[2] & mask, kind)
    if name == "prmt":
        source = (inputs[1] << 32 | inputs[0]).to_bytes(8, "little")
        picks = [(source[values[2] >> 4 * i & 7], values[2] >> 4 * i & 8) for i in range(4)]
        return int.from_bytes([byte // 128 * 255 if spread else byte for byte, spread in picks], "little")
    return encode(PLAIN[name](*inputs), kind)

"""Seeded kernels in which multiplications and additions lie among dependent loads, so that guards part them.
Each product has a factor of its own, by which the assembler's choices can be seen in machine code."""

import collections
import random
import re
import struct

HEADER = ".version 7.8\n.target sm_80\n.address_size 64\n"


def generate(seed, total):
    chance, text = random.Random(seed), HEADER
    for number in range(total):
        text += f""".visible .entry fuse{number}(.param .u64 data, .param .u64 order) {{
.reg .f32 %x<20>, %n<8>, %m<8>, %s<8>; .reg .b32 %r<20>; .reg .b64 %data, %order, %d<20>;
ld.param.u64 %data, [data]; ld.param.u64 %order, [order];
"""
        products, pairs = chance.randint(1, 4), set()
        for i in range(products):
            factor = struct.pack(">f", 1000.7 + number * 4 + i).hex()
            text += f"ld.global.f32 %x{i}, [%data+{4 * i}]; mul.f32 %m{i}, %x{i}, 0f{factor};\n"
        for i in range(chance.randint(1, 6)):
            terms = [
                chance.choice([*(f"%m{each}" for each in range(products)), *[f"%x{8 + i}"] * 2]) for _ in "ab"
            ]
            if terms[0] == terms[1] or frozenset(terms) in pairs:
                continue
            pairs.add(frozenset(terms))
            text += f"ld.global.u32 %r{i}, [%order+{4 * i}]; mad.wide.u32 %d{i}, %r{i}, 4, %data;\n"
            text += f"ld.global.f32 %x{8 + i}, [%d{i}];\n"
            if chance.random() < 0.2:
                text += f"neg.f32 %n{i}, {terms[0]};\n"
                terms[0] = f"%n{i}"
            text += f"{chance.choice(['add', 'sub'])}.f32 %s{i}, {terms[0]}, {terms[1]};\n"
            text += f"st.global.f32 [%d{i}+64], %s{i};\n"
        text += "ret;\n}\n"
    return text


# Each of these leaves its result in %m. Whether it is fused is for the assembler to say.
DIVISIONS = [f"div.{kind}{flush}.f32" for kind in ("approx", "full") for flush in ("", ".ftz")]
DIVISORS = [
    "0f40400000",
    "0f7E800000",
    "0f7E800001",
    "0f00800000",
    "0f007FFFFF",
]  # 3, and where scaling starts
TERMS = [
    *(f"mul.f32 %m, %x, {factor}" for factor in ("%y", "0f40400000", "%parameter", "%constant")),
    *(f"{each} %m, {pair}" for each in DIVISIONS for pair in ("%x, %y", "%one, %y", "%parameter, %y")),
    *(f"{each} %m, %x, {divisor}" for each in DIVISIONS for divisor in DIVISORS),
    *(
        f"{name}.approx{flush}.f32 %m, %x"
        for name in ("rcp", "sqrt", "rsqrt", "ex2", "lg2", "sin", "cos")
        for flush in ("", ".ftz")
    ),
]
# Each of these leaves its result in %j, if it has one. The assembler makes branches for some.
OBSTACLES = [
    *(
        f"{name}.{kind} %j, {pair}"
        for name in ("div", "rem")
        for kind in ("s32", "u32")
        for pair in ("%i, %j", "%i, 7", "1000, %j")
    ),
    "div.u64 %l, %l, 7; cvt.u32.u64 %j, %l",
    "cvt.u16.u32 %h, %i; rem.u16 %h, %h, 7; cvt.u32.u16 %j, %h",
    "bfind.u64 %j, %l",
    "bfind.u32 %j, %i",
    "div.rn.f32 %z, %x, %y; mov.b32 %j, %z",
    "sqrt.approx.f32 %z, %x; mov.b32 %j, %z",
    "membar.gl",
    "fence.acq_rel.cta",
    "bar.sync 0",
    "atom.global.add.u32 %j, [%data+40], 1",
    "@%maybe add.u32 %j, %j, %i",
    "@%maybe ld.global.u32 %j, [%data+40]",
    "@%maybe st.global.u32 [%data+40], %i",
    "@%always st.global.u32 [%data+40], %i",
    "@%maybe bar.sync 0",
]
BRANCH = "@%maybe bra $over; st.global.u32 [%data+40], %i; $over: add.u32 %j, %j, 1"
PARTED = [
    *((term, obstacle, uses) for term in TERMS for obstacle in ("", OBSTACLES[0], BRANCH) for uses in (1, 2)),
    *((TERMS[0], obstacle, uses) for obstacle in OBSTACLES[1:] for uses in (1, 2)),
]


def parted(cases, is_guard_between=True):
    """For each case, a kernel with an obstacle and a load between a term and the sums that use it. That
    load's address is known from the start, or else needs a guard of its own."""
    index = "%j" if is_guard_between else "%first"
    text = HEADER + ".const .f32 constant;\n"
    for number, (term, obstacle, uses) in enumerate(cases):
        text += f""".visible .entry parted{number}(.param .u64 data, .param .f32 parameter) {{
.reg .f32 %x, %y, %z, %m, %one, %parameter, %constant, %s<2>; .reg .pred %maybe, %always;
.reg .b16 %h; .reg .b32 %i, %j, %first; .reg .b64 %data, %l, %d<2>;
ld.param.u64 %data, [data]; mov.u32 %first, %tid.x; mad.wide.u32 %data, %first, 64, %data;
ld.global.v2.f32 {{%x, %y}}, [%data]; ld.global.v2.u32 {{%i, %j}}, [%data+8];
ld.param.f32 %parameter, [parameter]; ld.const.f32 %constant, [constant]; mov.f32 %one, 0f3F800000;
setp.eq.u32 %maybe, %i, 5; mov.pred %always, -1;
{term};
ld.global.u64 %l, [%data+16];
{obstacle and obstacle + ";"}
"""
        for i in range(uses):
            text += f"""mad.wide.u32 %d{i}, {index}, {4 + 4 * i}, %data; ld.global.f32 %z, [%d{i}];
{["add", "sub"][i]}{".ftz" * (".ftz" in term)}.f32 %s{i}, %z, %m;
st.global.f32 [%d{i}], %s{i}; st.global.u32 [%d{i}+8], %j; ld.global.u32 %j, [%d{i}+4];
"""
        text += "ret;\n}\n"
    return text


def fusions(cubin):
    """For each function, the size of each FFMA instruction's immediate factor, or 0 if it has none."""
    (table,), (count, names) = struct.unpack_from("<Q", cubin, 0x28), struct.unpack_from("<HH", cubin, 0x3C)
    sections = [struct.unpack_from("<I20xQQ", cubin, table + 64 * i) for i in range(count)]
    found = {}
    for name_at, start, size in sections:
        name = cubin[sections[names][1] + name_at :].partition(b"\0")[0].decode()
        if name.startswith(".text."):
            words = struct.iter_unpack("<If8x", cubin[start : start + size])
            found[name.removeprefix(".text.")] = sorted(
                abs(factor) if low & 0xFFF == 0x823 else 0 for low, factor in words if low & 0x1FF == 0x23
            )
    return found


def without_careful_arithmetic(text):
    """Careful copies repeat their segments, which would be counted twice. The factors stay as they are."""
    arithmetic = re.compile(
        r"(?<![.\w])(?:mul|fma|add|sub|div|rcp|r?sqrt)[.\w]*\.f32\s+(?!%cuwhy|\s)([^,]+),.*;"
    )
    return re.sub(
        r"(?s)// careful copy.*?// end of copy", lambda copy: arithmetic.sub(r"mov.b32 \1, 1;", copy[0]), text
    )


def always_careful(text):
    """Sends every thread through the careful copies, so that the assembler drops what they repeat."""
    for label in re.findall(r"^(\S+):\n(?:(?!^\S+:).*\n)*?\S+: // careful copy", text, re.MULTILINE):
        text = re.sub(rf"@!\S+ (bra {re.escape(label)};)", r"\1", text)
    return re.sub(r".*// full test", "", text)


def fused_factors(cubin):
    """How many FFMA instructions have each constant factor."""
    words = struct.iter_unpack("<If8x", cubin[: len(cubin) // 16 * 16])
    return collections.Counter(
        int(abs(factor)) for low, factor in words if low & 0xFFF == 0x823 and 1000 < abs(factor) < 1e5
    )


def results(total, heap, plain, checked):
    """Yields each kernel's numbers, without and with checks."""
    chance = random.Random(0)
    for number in range(total):
        heap.clear()
        data = heap.add(
            struct.pack("32f", *(chance.uniform(1, 1.1) * (1000 if i > 3 else 1) for i in range(32)))
        )
        arguments = [struct.pack("Q", each) for each in (data, heap.add(struct.pack("6I", *range(4, 10))))]
        heap.upload()
        heap.machine.launch(plain, f"fuse{number}", 1, 1, 0, arguments)
        expected = heap.download()
        heap.upload()
        assert checked.launch(heap, f"fuse{number}", 1, 1, 0, arguments) == []
        yield (
            struct.unpack_from("32f", expected, data - heap.start),
            struct.unpack_from("32f", heap.download(), data - heap.start),
        )

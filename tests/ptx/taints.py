"""Seeded kernels that load many words, and mix, select, branch and loop over them. Which loads reach the
result is known, so any one word can be made unwritten and the verdict foretold."""

import random

WORDS, FLAGS, VARIABLES = 100, 8, 40


def generate(seed):
    """The source of a kernel, its flags, and the words that its result depends on."""
    chance = random.Random(seed)
    flags = [chance.randrange(3) for _ in range(FLAGS)]
    reached = [set() for _ in range(VARIABLES)]
    lines = [f"unsigned v{i} = {i};" for i in range(VARIABLES)]
    lines += [f"int f{i} = in[{WORDS + i}];" for i in range(FLAGS)]

    def statement():
        """Its text, and a function that does to the sets what it does to the values."""
        to, first, second = (chance.randrange(VARIABLES) for _ in range(3))
        word, flag = chance.randrange(WORDS), chance.randrange(FLAGS)
        text, result = chance.choice(
            [
                (f"in[{word}]", lambda: {word}),
                (f"v{first} * 3 + in[{word}]", lambda: reached[first] | {word}),
                (f"v{first} * 5 + v{second}", lambda: reached[first] | reached[second]),
                (f"f{flag} ? v{first} : v{second}", lambda: reached[first if flags[flag] else second]),
            ]
        )
        return f"v{to} = {text};", lambda: reached.__setitem__(to, result())

    for _ in range(8):
        flag, body = chance.randrange(FLAGS), [statement() for _ in range(chance.choice([2, 10, 70]))]
        head, times = chance.choice(
            [
                ("", 1),
                (f"if (f{flag} > 0)", flags[flag] > 0),
                (f'_Pragma("unroll 1") for (int i = 0; i < f{flag}; i++)', flags[flag]),
            ]
        )
        lines += [head, "{", *(text for text, _ in body), "}"]
        for _, act in body * times:
            act()
    choices = [(chance.randrange(FLAGS), i) for i in range(VARIABLES)]
    lines += [
        "unsigned total = 1;",
        *(f"total = total * 7 + (f{flag} == 1 ? v{i} : 1);" for flag, i in choices),
    ]
    source = f'extern "C" __global__ void mix{seed}(volatile int *in, int *out) {{\n'
    source += "\n".join(lines) + "\n*out = total;\n}\n"
    return source, flags, set().union(*(reached[i] for flag, i in choices if flags[flag] == 1))

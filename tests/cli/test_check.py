"""`cuwhy check` on a stand-in driver: what is found, and what is not."""

import pytest
from expectations import assert_facts, marked_line

ACTOR, KERNELS = "../check/actor.c", "../check/kernels.cu"
DIRECT, LOADED = marked_line(KERNELS, "direct"), marked_line(KERNELS, "loaded")
ORIGIN, FREE = marked_line(ACTOR, "ORIGIN"), marked_line(ACTOR, "FREE")
MIB = 1 << 20


def test_a_finding_has_every_fact_and_its_store_does_not_land(check, cuwhy):
    result = check("alloc:a:4000 poke:a:999 poke:a:1000 poke:a:1001 sync say peek:a:999 peek:a:1000")
    (finding,) = result.findings
    assert (result.status, result.out) == (1, "peek 42\npeek 0\n")
    facts = {
        "class": "illegal-address",
        "cause": "past-end",
        "kernel": "poke",
        "file": "kernels.cu",
        "line": DIRECT,
    }
    assert_facts(
        finding, {**facts, "thread": "7,0,0", "block": "3,0,0", "access": "write", "size": 4, "count": 2}
    )
    assert_facts(finding, {"allocation.size": 4000, "allocation.offset": 4000, "allocation.line": ORIGIN})
    assert_facts(finding, {"launch.line": marked_line(ACTOR, "LAUNCH"), "launch.number": 2})
    assert result.err.count("wrote past the end") == 1
    assert result.err.index("the index is 1,000") < result.err.index("the program goes on")
    explained = cuwhy("explain", finding["capture"])
    assert {**explained.findings[0], "capture": finding["capture"]} == finding
    assert "1 kernel was checked exactly (poke)" in explained.out


FAULTS = {
    "before": ("alloc:a:512 alloc:b:512 poke:b:-1", "before-start", {"allocation.offset": -4}),
    "into a neighbour": ("alloc:a:512 alloc:b:512 poke:a:1290", "past-end", {"allocation.size": 512}),
    "at the end pointer": ("alloc:a:512 alloc:b:600 poke:a+512:0", "past-end", {"allocation.size": 512}),
    "index 0 of 1-based": ("alloc:a:512 alloc:b:600 poke:b-4:0", "before-start", {"allocation.size": 600}),
    "one block of arguments": ("alloc:a:40 block:a:10", "past-end", {"allocation.size": 40}),
    "null": ("poke:a:3", "null", {"address": "0xc"}),
    "host": ("host:a poke:a:3", "host-pointer", {}),
    "freed": ("alloc:a:512 free:a alloc:b:512 poke:a:1", "freed", {"allocation.freed.line": FREE}),
    "freed, large": (
        f"alloc:a:{99 * MIB} free:a alloc:b:{99 * MIB} poke:a:1",
        "freed",
        {"allocation.line": ORIGIN},
    ),
    "freed, pooled": ("pooled:a:512 return:a pooled:b:512 poke:a:1", "freed", {"allocation.kind": "pooled"}),
    "freed, pinned": ("pinned:a:512 unpin:a pinned:b:512 poke:a:1", "freed", {"allocation.kind": "pinned"}),
    "freed afterwards": ("alloc:a:40 poke:a:10 free:a alloc:b:80", "past-end", {"allocation.size": 40}),
    "loaded": (
        "alloc:a:40 through:a:9 alloc:b:80 through:b:20",
        "past-end",
        {"line": LOADED, "allocation.size": 80},
    ),
    "loaded, freed": ("alloc:a:40 through:a:9 free:a through:a:9", "freed", {"line": LOADED}),
    "mapped": (
        f"reserve:a:{8 * MIB} map:a:{MIB} map:a+{MIB}:{MIB} poke:a:{MIB // 2}",
        "past-end",
        {"allocation.size": 2 * MIB},
    ),
    "tensor": (
        "tensor:a:4000 tensor:b:4000 poke:a:1024",
        "past-end",
        {"allocation.kind": "tensor", "allocation.size": 4000},
    ),
    "tensors that touch": ("tensor:a:512 tensor:b:1024 poke:b:256", "past-end", {"allocation.size": 1024}),
    "graph": ("alloc:a:40 graph:a:10 replay", "past-end", {"launch.line": marked_line(ACTOR, "NODE")}),
    "graph, freed": ("alloc:a:40 graph:a:1 replay free:a replay", "freed", {"allocation.line": ORIGIN}),
    "graph, updated": (
        "alloc:a:40 alloc:b:80 graph:a:1 update:b:1 free:b replay",
        "freed",
        {"allocation.size": 80},
    ),
    "graph, loaded": ("alloc:a:40 graph-through:a:10 replay", "past-end", {"line": LOADED}),
    "graph, dropped tensor": (
        "tensor:a:40 graph:a:10 drop:a alloc:b:8 free:b replay",
        "past-end",
        {"allocation.size": 40},
    ),
    "shared": ("shared:a:16", "past-end", {"space": "shared", "variable": "tile", "allocation.size": 64}),
    "unloaded": ("alloc:a:40 poke:a:10 unload", "past-end", {"line": DIRECT}),
    "wrapped": (f"alloc:a:{2**31 + MIB} poke:a:{-(2**29)}", "before-start", {"looks_wrapped": True}),
}


@pytest.mark.parametrize("name", FAULTS)
def test_fault(check, name):
    steps, cause, facts = FAULTS[name]
    (finding,) = check(steps).findings
    assert_facts(finding, {"class": "illegal-address", "cause": cause, **facts})


def test_misaligned(check):
    assert_facts(
        check("alloc:a:40 poke:a+2:1").findings[0], {"class": "misaligned-address", "allocation.offset": 6}
    )


HEALTHY = {
    "end pointer": "alloc:a:512 alloc:b:512 poke:a+512:-128 through:a+512:-1",
    "1-based": "alloc:a:512 alloc:b:512 poke:a-4:1 poke:b-4:128 through:b-4:1",
    "1-based, pinned": "pinned:a:512 pinned:b:512 poke:b-4:1",
    "biased by a row": "alloc:a:512 alloc:b:8000 poke:b-2004:501 through:b-2004:501",
    "end of a tensor that touches": "tensor:a:512 tensor:b:512 poke:a+512:-128 poke:b:127",
    "graph with a dropped tensor": "tensor:a:40 graph:a:9 drop:a alloc:b:8 free:b replay",
    "graph that was updated": "alloc:a:40 alloc:b:40 graph:a:9 update:b:9 free:a replay",
    "growing mapping": f"reserve:a:{8 * MIB} map:a:{MIB} graph:a:{MIB} map:a+{4 * MIB}:{MIB} replay",
    "addresses that come round": f"alloc:a:{20 * MIB} poke:a:1 through:a:1 free:a " * 9,
    "tables that fill their room": "alloc:a:8 " * 2000 + "alloc:a:8 through:a:1 " * 100,
    "a new context": "alloc:a:40 through:a:9 free:a reset alloc:a:80 poke:a:19 through:a:19",
}


@pytest.mark.parametrize("name", HEALTHY)
def test_healthy(check, cuwhy, name):
    result = check(HEALTHY[name], "--require-exact")
    assert (result.status, result.findings, list(cuwhy.folder.iterdir())) == (0, [], [])
    assert "no bad access was found" in result.err and "checked exactly" in result.err


def test_the_report_does_not_wait_for_the_program(check):
    result = check("alloc:a:40 poke:a:10 linger say kill")
    assert result.status == -9
    assert result.err.index("wrote past the end") < result.err.index("the program goes on")
    assert len(result.findings) == 1


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ("poke:a:10", "past-end"),
        ("poke:a:11 free:a", "past-end"),
        ("graph:a:10 replay", "past-end"),
        ("free:a poke:a:1", "freed"),
    ],
)
def test_the_coarse_check(check, steps, cause):
    (finding,) = check("alloc:a:40 poke:a:9 sync " + steps, code="load:closed.cubin").findings
    assert_facts(finding, {"cause": cause, "kernel": "poke", "allocation.line": ORIGIN})
    assert not {"line", "thread"} & set(finding)


def test_guards_cannot_be_seen(check):
    steps = "alloc:a:4000 parameters range:a+8 range:a+4000 copy:a:4000 copy:a+4:4000"
    steps += " free:a copy:a:4 range:a free:a used"
    result = check(steps, "--allow-no-cuda")
    assert (
        result.out
        == "parameters 2\nrange 4000\nrange 0\ncopy 0\ncopy 1\ncopy 1\nrange 0\nnot freed\nused 0\n"
    )
    assert_facts(
        result.findings[0], {"class": "invalid-argument", "cause": "past-end", "allocation.size": 4000}
    )


@pytest.mark.parametrize("kind", ["alloc", "managed"])
@pytest.mark.parametrize("step", ["free:a", "copy:a:4"])
def test_refused_use_of_a_held_buffer_is_told_as_freed(check, kind, step):
    (finding,) = check(f"{kind}:a:4000 poke:a:1 free:a {step} fail").findings
    assert_facts(finding, {"class": "invalid-argument", "cause": "freed", "allocation.size": 4000})


def test_what_is_held_is_given_back(check):
    result = check("pinned:a:8 pooled:b:8 alloc:c:8 poke:c:0 unpin:a return:b free:c used")
    assert (result.status, result.out) == (0, "used 0\n")


def test_guards_give_way_when_memory_runs_out(check):
    result = check(
        f"alloc:a:{10 * MIB} free:a alloc:b:{16 * MIB} poke:b:1", env={"FAKE_MEMORY": str(16 * MIB)}
    )
    assert (result.status, result.out, result.findings) == (0, "", [])


@pytest.mark.parametrize(("size", "count"), [(8, 20000), (MIB, 1000), (2 * MIB, 1000)])
def test_guards_stay_within_their_share_of_memory(check, size, count):
    result = check("alloc:z:8 " + f"alloc:a:{size} " * count + "poke:a:0 from:a")
    footprint = (size + 511) // 512 * 512 * count
    assert footprint < int(result.out.split()[1]) <= 1.1 * footprint + 140 * MIB


@pytest.mark.parametrize(("ending", "is_held"), [("busy used idle", True), ("sync used", False)])
def test_asking_how_much_is_free_does_not_wait_for_a_kernel(check, ending, is_held):
    result = check("alloc:a:40 alloc:b:100000 free:b poke:a:1 " + ending)
    word, used = result.out.split()
    assert (result.status, word, int(used) > 100000) == (0, "used", is_held)


def test_a_thread_that_waits_to_reuse_tables_does_not_stop_the_others(check):
    result = check("alloc:a:8 " * 2000 + "through:a:1 busy relieve " + "alloc:a:8 through:a:1 " * 100)
    assert (result.status, result.out, result.findings) == (0, "relieved\n", [])
    assert "had no bounds" in result.report["coverage"]["gaps"][0]


def test_a_kernel_that_waits_for_the_host_only_costs_the_tables_meanwhile(check):
    churn = "alloc:a:8 through:a:1 " * 100
    result = check("alloc:a:8 " * 2000 + f"through:a:1 busy {churn} idle through:a:2")
    assert (result.out, [finding["line"] for finding in result.findings]) == ("", [LOADED])
    assert "had no bounds" in result.report["coverage"]["gaps"][0]

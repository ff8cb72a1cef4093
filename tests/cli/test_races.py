"""`cuwhy check --races` on a stand-in driver, whose kernel reports a race of each kind from index 7 on."""

import pytest
from expectations import assert_facts, marked_line

LINE = marked_line("../check/kernels.cu", "direct")


def test_a_race_has_both_threads_and_is_kept(check, cuwhy):
    result = check("alloc:a:4000 poke:a:0 poke:a:7 poke:a:7 sync", "--races")
    (finding,) = result.findings
    facts = {"class": "race", "severity": "error", "kernel": "poke", "space": "global", "count": 2}
    assert_facts(finding, {**facts, "line": LINE, "access": "write", "thread": "3,1,0", "block": "1,1,0"})
    assert_facts(finding["other"], {"line": LINE, "size": 4, "thread": "1,1,0", "block": "1,0,0"})
    assert_facts(finding, {"allocation.offset": 28, "allocation.size": 4000, "launch.number": 2})
    assert (result.status, result.err.count("race between blocks in global memory")) == (1, 1)
    explained = cuwhy("explain", finding["capture"])
    assert {**explained.findings[0], "capture": finding["capture"]} == finding
    assert "1 kernel was checked for races (poke)" in explained.out


@pytest.mark.parametrize(
    ("index", "kind", "status", "words"),
    [
        (8, "race", 1, "device-wide atomic"),
        (9, "race", 0, "`volatile` does not"),
        (10, "barrier", 1, "waited at another"),
        (11, "barrier", 0, "passed fewer barriers"),
    ],
)
def test_the_other_kinds(check, index, kind, status, words):
    result = check(f"alloc:a:4000 poke:a:{index}", "--races")
    assert ([each["class"] for each in result.findings], result.status) == ([kind], status)
    assert words in " ".join(result.err.split())


def test_each_launch_and_each_replay_has_a_new_serial(check):
    result = check(
        "alloc:a:40 poke:a:0 graph:a:0 replay replay poke:a:0 replay", "--races", "--require-exact"
    )
    assert result.out.split()[1::2] == ["1", "2", "3", "4", "5"]
    assert (result.status, result.findings) == (0, [])
    assert [each["races"] for each in result.report["coverage"]["kernels"]] == ["checked"]


def test_a_race_in_a_graph_names_its_kernel(check):
    (finding,) = check("alloc:a:40 graph:a:7 replay", "--races").findings
    assert_facts(finding, {"kernel": "poke", "launch.line": marked_line("../check/actor.c", "NODE")})


def test_what_was_not_checked_is_said(check):
    result = check("alloc:a:40 poke:a:-1 legacy-through:a:0", "--races", "--require-exact")
    assert (result.status, result.findings) == (1, [])
    assert sum("not checked for races" in each for each in result.report["coverage"]["gaps"]) == 3
    closed = check("alloc:a:40 poke:a:0", "--races", code="load:closed.cubin")
    assert "1 kernel was not checked for races (poke): its code came without PTX" in " ".join(
        closed.err.split()
    )


def test_the_records_give_way_when_memory_runs_out(check):
    room = {"FAKE_MEMORY": str(400 << 20)}
    result = check(f"alloc:a:40 poke:a:0 alloc:b:{300 << 20} poke:b:0", "--races", env=room)
    assert (result.status, result.out.split()[1::2]) == (0, ["1", "0"])
    assert "no room for the records" in result.report["coverage"]["gaps"][0]
    again = check(f"alloc:a:40 poke:a:0 alloc:b:{300 << 20} free:b poke:a:7", "--races", env=room)
    assert ([each["class"] for each in again.findings], again.report["coverage"]["gaps"]) == (["race"], [])


def test_a_card_with_no_room_gets_no_clean_bill(check):
    result = check("alloc:a:40 poke:a:7", "--races", env={"FAKE_MEMORY": str(300 << 20)})
    assert [each["races"] for each in result.report["coverage"]["kernels"]] == ["unchecked"]
    words = " ".join(result.err.split())
    assert "no bad access was found" in words and "races, and a faulty card" in words


def test_a_race_can_be_suppressed_by_either_line(check, tmp_path):
    (rules := tmp_path / "rules").write_text(f"class=race other.line={LINE}\n")
    result = check("alloc:a:40 poke:a:7", "--races", "--suppressions", rules)
    assert (result.status, result.findings, result.report["coverage"]["suppressed"]) == (0, [], 1)


def test_plain_check_knows_nothing_of_races(check):
    result = check("alloc:a:40 poke:a:7")
    assert (result.out, result.findings) == ("", [])
    assert "races" not in result.report["coverage"]["kernels"][0]

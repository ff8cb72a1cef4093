"""Captures that were recorded on an H100, whole and damaged. All have format 1."""

import random

import pytest
from expectations import CAPTURES, PROGRAMS, assert_facts, assert_row, name_of, rows

ROWS = {name_of(row): row for table in ("expected.tsv", "cases.tsv") for row in rows(PROGRAMS / table)}


@pytest.mark.parametrize("capture", sorted(CAPTURES.iterdir()), ids=lambda path: path.stem)
def test_replay(cuwhy, capture):
    result = cuwhy("explain", capture)
    assert (result.status, result.report["notes"]) == (0, [])
    assert_row(result.findings, ROWS[capture.stem])
    assert result.findings[0]["next"]


@pytest.mark.parametrize(
    "capture", sorted((CAPTURES.parent / "checks").iterdir()), ids=lambda path: path.stem
)
def test_replay_of_check(cuwhy, capture):
    (row,) = [row for row in rows(PROGRAMS / "expected_check.tsv") if name_of(row) == capture.stem]
    result = cuwhy("explain", capture)
    assert result.status == 0
    assert_row(result.findings, row)


def test_ignored_error_comes_before_the_fault_that_it_caused(cuwhy):
    findings = cuwhy("explain", CAPTURES / "unchecked_oom.cuwhy").findings
    assert [(one["class"], one.get("cause")) for one in findings] == [
        ("device-oom", None),
        ("illegal-address", "null"),
    ]


def test_dump_lost_on_a_shared_gpu(cuwhy):
    """late_escape, while other processes were faulting on the same GPU."""
    result = cuwhy("explain", CAPTURES.parent / "shared_gpu.cuwhy")
    (finding,) = result.findings
    assert "kernel" not in finding and "count_cells" in [item["kernel"] for item in finding["suspects"]]
    assert "Xid 109" in " ".join(result.out.split()) and "no other process" in finding["next"][0]


def test_largest_holder_comes_first(cuwhy):
    (finding,) = cuwhy("explain", CAPTURES / "refusals-allocate-leak.cuwhy").findings
    assert finding["severity"] == "error"
    assert_facts(finding["holders"][0], {"line": finding["line"], "count": 78, "size": 78 << 30})


def test_damage_gives_true_facts_or_an_error(cuwhy, tmp_path):
    whole = (CAPTURES / "graph_stale_pointer.cuwhy").read_bytes()
    truth = cuwhy("explain", CAPTURES / "graph_stale_pointer.cuwhy").findings[0]
    chance = random.Random(1)
    # The tables come first, and are small beside the dump.
    places = [chance.randrange(16, 4000) for _ in range(25)] + [
        chance.randrange(16, len(whole)) for _ in range(5)
    ]
    for place in places:
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :]):
            (tmp_path / "damaged").write_bytes(damaged)
            result = cuwhy("explain", tmp_path / "damaged")
            assert result.status in (0, 2)
            assert "cut short" in result.out + result.err or "damaged" in (result.out + result.err).replace(
                str(tmp_path / "damaged"), ""
            ), place
            for finding in result.findings:
                assert_facts(
                    finding,
                    {key: truth[key] for key in ("class", "kernel", "line", "cause") if key in finding},
                )


def test_newer_format_is_refused(cuwhy, tmp_path):
    whole = (CAPTURES / "device_assert.cuwhy").read_bytes()
    (tmp_path / "newer").write_bytes(whole[:12] + (200).to_bytes(4, "little") + whole[16:])
    result = cuwhy("explain", tmp_path / "newer")
    assert result.status == 2 and "newer cuwhy" in result.err

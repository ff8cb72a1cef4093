"""`cuwhy explain` on bare core dumps."""

import pytest
from expectations import DUMPS, assert_row, rows


@pytest.mark.parametrize("row", rows(DUMPS / "expected.tsv"), ids=lambda row: row["file"])
def test_dump(cuwhy, unpack, row):
    result = cuwhy("explain", unpack(row["file"]))
    assert result.status == 0
    assert_row(result.findings, row)


def test_dump_on_standard_input(cuwhy, unpack):
    result = cuwhy("explain", "-", input=unpack("late_escape.nvcudmp.xz").read_bytes())
    assert result.findings[0]["kernel"] == "count_cells"


def test_dump_that_is_cut_short(cuwhy, unpack):
    dump = unpack("late_escape.nvcudmp.xz")
    dump.write_bytes(dump.read_bytes()[:100000])
    result = cuwhy("explain", dump)
    assert result.status == 2 and "cut short" in result.err


@pytest.mark.parametrize(("name", "size"), [("a.nvcudmp", 0), ("a.nvcudmp", 63), ("a.cuwhy", 0)])
def test_file_with_next_to_nothing_in_it(cuwhy, unpack, tmp_path, name, size):
    (tmp_path / name).write_bytes(unpack("late_escape.nvcudmp.xz").read_bytes()[:size])
    result = cuwhy("explain", tmp_path / name)
    assert result.status == 2 and "empty or cut short" in result.err and "no CUDA failure" not in result.out

"""Input at and past each stated limit, under caps on memory and time that AddressSanitizer cannot bear."""

import lzma
import resource
import struct
import subprocess
import zlib

import pytest
from expectations import DUMPS

MIB = 1 << 20
CAPTURE = b"cuwhy-cap\r\n\0\1\0\0\0"


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (512 * MIB, 512 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


@pytest.fixture
def capped(cuwhy):
    def run(contents, *arguments):
        (cuwhy.folder / "input").write_bytes(contents)
        result = cuwhy(*arguments, "input", preexec_fn=cap)
        return result.status, " ".join((result.out + result.err).split())

    return run


def table_of_zeros(tag, row_size, rows):
    """A section whose zstd frame unpacks to 32,768 times its size."""
    size, block = row_size * rows, 128 << 10
    frame = b"\x28\xb5\x2f\xfd\xc0\x38" + struct.pack("<Q", size)
    for start in range(0, size, block):
        frame += (min(block, size - start) << 3 | 2 | (start + block >= size)).to_bytes(3, "little") + b"\0"
    header = struct.pack("<IIQQ", tag, row_size, rows, len(frame))
    return header + struct.pack("<Q", zlib.crc32(header)) + frame


def capture_with(*table):
    end = bytes(24) + struct.pack("<Q", zlib.crc32(bytes(24)))
    return CAPTURE + table_of_zeros(1, 8, 1) + table_of_zeros(*table) + end


@pytest.mark.parametrize(("tag", "row_size", "rows"), [(2, 1, 16 * MIB), (13, 64, 4 << 17), (8, 8, 4 << 14)])
def test_capture_at_its_limits_is_read(capped, tag, row_size, rows):
    status, text = capped(capture_with(tag, row_size, rows), "explain")
    assert status == 0 and "no GPU fault" in text and "damaged" not in text


@pytest.mark.parametrize(
    ("tag", "row_size", "rows"), [(2, 1, 16 * MIB + 1), (2, 1024, MIB), (67, 1, (2 << 30) + 1)]
)
def test_table_past_its_limit_is_not_unpacked(capped, tag, row_size, rows):
    assert "past the limit of size" in capped(capture_with(tag, row_size, rows), "explain")[1]


def test_endless_pipe_is_refused(cuwhy):
    (cuwhy.folder / "head").write_bytes(CAPTURE)
    with subprocess.Popen(["cat", cuwhy.folder / "head", "/dev/zero"], stdout=subprocess.PIPE) as source:
        result = cuwhy("explain", "-", stdin=source.stdout, preexec_fn=cap)
    assert result.status == 2 and "limit of 1 GiB" in result.err


def test_dump_that_claims_endless_sections(capped):
    dump = bytearray(lzma.decompress((DUMPS / "index_wraps.nvcudmp.xz").read_bytes()))
    struct.pack_into("<H", dump, 60, 0)  # the count is then in the first section
    struct.pack_into("<Q", dump, struct.unpack_from("<Q", dump, 40)[0] + 32, 1 << 60)
    status, text = capped(dump, "explain")
    assert status == 0 and "first_column" in text and "cut short" in text


def test_fatbin_that_claims_endless_code(capped):
    image = struct.pack("<HHIQIIHHIQQQQ", 2, 0x101, 64, 8, 8, 0, 0, 0, 80, 0, 0x8000, 0, 1 << 60) + bytes(8)
    fatbin = b"\x50\xed\x55\xba\1\0\x10\0" + struct.pack("<Q", len(image)) + image
    status, text = capped(fatbin * 100000, "doctor", "--gpu", "sm_90")
    assert status == 1 and "sm_80" in text


def test_log_of_one_endless_line(capped):
    status, text = capped(
        b"x" * (100 * MIB) + b" CUDA error: an illegal memory access was encountered", "explain"
    )
    assert status == 0 and "illegal" in text and len(text) < 4096


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (b"[" * 100000, "maximum parsing depth"),
        (b"[" + b"{}," * (4 * MIB // 3 - 2) + b"1]", "is not a snapshot"),
        (b"[" + b"1," * (8 * MIB), "larger than 4 MiB"),
    ],
    ids=["deep", "at the limit", "large"],
)
def test_snapshot(capped, contents, words):
    status, text = capped(contents, "doctor", "--machine")
    assert status == 2 and words in text


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (b"line=1\n" * (MIB // 7), "nothing was checked"),
        (b"#" * 4096, "nothing was checked"),
        (b"line=1\n" * (MIB // 7 + 1), "larger than 1 MiB"),
        (b"\r\n\r" + b"#" * 4097, "input:3: a line may have at most 4096 bytes"),
        (b"kernel=*\0 line=4", "not UTF-8 text"),
        (b"<?xml version", "compute-sanitizer's"),
    ],
    ids=["most rules", "longest line", "large", "long line", "NUL", "XML"],
)
def test_suppressions(cuwhy, contents, words):
    (cuwhy.folder / "input").write_bytes(contents)
    result = cuwhy("check", "--suppressions", "input", "--", "true", preexec_fn=cap)
    assert result.status == 125 and words in " ".join(result.err.split())


def test_endless_suppressions_are_refused(cuwhy):
    assert "larger than 1 MiB" in cuwhy("check", "--suppressions", "/dev/zero", "true", preexec_fn=cap).err

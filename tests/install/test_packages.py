"""Each way to install, used outside the checkout. `make test-dist` runs these on the build for glibc 2.28."""

import json
import lzma
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from expectations import DUMPS, assert_facts, marked_line

ROOT = Path(__file__).resolve().parents[2]
SYSROOT = os.environ.get("CUWHY_SYSROOT")
needs_dist = pytest.mark.skipif(not SYSROOT, reason="only under `make test-dist`")


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pack(kind, build, folder):
    return call(sys.executable, ROOT / "packaging/package.py", kind, "--build", build, "--to", folder).strip()


def pip_install(what, prefix):
    call(sys.executable, "-m", "venv", prefix)
    call(prefix / "bin/pip", "install", "--no-index", what)


@pytest.fixture(params=["install", "tarball", "deb", "wheel"])
def prefix(request, build, tmp_path):
    prefix = tmp_path / "a prefix"
    made = pack(request.param, build, tmp_path / "made")
    if request.param == "wheel":
        pip_install(made, prefix)
    elif request.param == "install":
        (tmp_path / "made").rename(prefix)
    else:
        call(
            *(["dpkg-deb", "-x", made] if request.param == "deb" else ["tar", "-xf", made, "-C"]),
            tmp_path / "made",
        )
        next(path for path in (tmp_path / "made").iterdir() if path.is_dir()).rename(prefix)
    return prefix


@pytest.fixture
def installed(build, tmp_path):
    """Runs a program of the stand-in driver under an installed cuwhy, and returns the findings."""
    (tmp_path / "dump").write_bytes(lzma.decompress((DUMPS / "graph_stale_pointer.nvcudmp.xz").read_bytes()))

    def run(prefix, steps, before=(), libraries=""):
        program, *steps = steps.split()
        report = tmp_path / "report.json"
        report.unlink(missing_ok=True)
        variables = {"LIBRARIES": f"{libraries}{build}/fake", "FAKE_DUMP": str(tmp_path / "dump")}
        command = [prefix / "bin/cuwhy", "run", "--json", report, build / "fake" / program, *steps]
        script = "; ".join([*before, "ulimit -c 0", 'LD_LIBRARY_PATH=$LIBRARIES exec "$@"'])
        wrapper = ["unshare", "--mount", "--map-root-user"] if before else []
        done = subprocess.run(
            [*wrapper, "sh", "-ec", script, "sh", *command],
            cwd=tmp_path,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert report.exists(), done.stderr
        return json.loads(report.read_text())["findings"]

    return run


FAULT = "actor-by-address start kernel=_Z7consumePKfPf free fault wait"


def assert_fault(findings):
    lines = {"launch.line": "faulting launch", "allocation.line": "allocation", "noticed.line": "wait"}
    facts = {key: marked_line("../fake/actor.c", marker) for key, marker in lines.items()}
    assert_facts(findings[0], {"kernel": "consume", "cause": "freed", "line": 5, **facts})


def test_installed_copy_explains_a_fault(build, prefix, installed):
    assert_fault(installed(prefix, FAULT))
    home = (prefix / "bin/cuwhy").resolve().parent.parent
    assert ROOT not in home.parents
    assert all((home / path.relative_to(build)).exists() for path in (build / "lib").rglob("*"))
    for name in ("LICENSE", "NOTICE.md", "licenses/libdw-dev", "licenses/LGPL-3", "docs/installing.md"):
        assert (prefix / "share/doc/cuwhy" / name).stat().st_size


def test_notices_cover_every_static_library(build):
    commands = call("ninja", "-C", build, "-t", "commands", "cuwhy")
    names = set(re.findall(r"-l(\S+)", " ".join(re.findall(r"-Wl,-Bstatic(.*?)-Wl,-Bdynamic", commands))))
    assert "dw" in names
    for name in names:
        path = Path(call("cc", f"-print-file-name=lib{name}.a").strip()).resolve()
        assert f"`{call('dpkg', '-S', path).split(':')[0]}`" in (ROOT / "NOTICE.md").read_text()


def test_make_install_and_uninstall(tmp_path):
    variables = [f"DESTDIR={tmp_path}", "PREFIX=/opt/tools"]
    for _ in range(2):  # over itself too
        call("make", "-C", ROOT, "-o", "all", "install", *variables, umask=0o077)
    assert call(tmp_path / "opt/tools/bin/cuwhy", "--version").startswith("cuwhy ")
    assert all(path.stat().st_mode & 0o044 == 0o044 for path in tmp_path.rglob("*"))
    call("make", "-C", ROOT, "uninstall", *variables)
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == []


def test_man_page_and_completion_have_every_option(build, tmp_path):
    pack("install", build, tmp_path)
    program = tmp_path / "bin/cuwhy"

    def complete(*words):
        script = (
            'source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _cuwhy; echo "${COMPREPLY[@]}"'
        )
        completion = tmp_path / "share/bash-completion/completions/cuwhy"
        return call("bash", "-c", script, "bash", completion, program, *words).split()

    assert (complete("ex"), complete("run", "--ht"), complete("run", "--", "x", "--ht")) == (
        ["explain"],
        ["--html"],
        [],
    )
    assert (complete("--to"), complete("--tool", "i"), complete("--v")) == (
        ["--tool"],
        ["initcheck"],
        ["--version"],
    )
    page = subprocess.run(
        ["groff", "-man", "-ww", "-Tascii", "-P-cbu", tmp_path / "share/man/man1/cuwhy.1"],
        capture_output=True,
        text=True,
    )
    assert page.stderr == ""
    for command in (word for word in complete("") if word[0] != "-"):
        options = set(re.findall(r"^  (--[a-z-]+)", call(program, command, "--help"), re.MULTILINE))
        section = page.stdout.split(f"\nCUWHY {command.upper()}\n")[1].split("\nCUWHY ")[0]
        assert "--json" in options and options <= set(complete(command, "--")) & set(section.split())


@needs_dist
def test_backtraces_under_glibc_2_28(prefix, installed):
    old = {"before": [f'mount --bind "{SYSROOT}/lib64" /lib64'], "libraries": f"{SYSROOT}/lib64:"}
    assert_fault(installed(prefix, FAULT, **old))  # unwound in the program
    (crash,) = installed(prefix, "host-pointer start write", **old)  # and from outside it
    assert crash["line"] == marked_line("host_pointer.c", "write")
    # So that this test cannot pass on the machine's own glibc.
    with pytest.raises(AssertionError, match="GLIBC_2.3. *' not found"):
        installed(ROOT / "build", FAULT, **old)


@needs_dist
def test_no_library_needs_more_than_glibc_2_28(build, tmp_path):
    assert "manylinux_2_28" in pack("wheel", build, tmp_path)
    for library in (build / "lib").glob("*.so"):
        unversioned = re.findall(r" U (?!cuwhy_)(\w+)$", call("nm", "-Du", library), re.MULTILINE)
        exported = call(
            "nm",
            "-D",
            "--defined-only",
            f"{SYSROOT}/lib64/libc.so.6",
            f"{SYSROOT}/lib64/libdl.so.2",
            f"{SYSROOT}/lib64/ld-2.28.so",
        )
        assert [name for name in unversioned if not re.search(rf" {name}\b", exported)] == []


@needs_dist
def test_pip_builds_from_a_git_url(tmp_path, installed):
    """Of what is committed."""
    pip_install(
        f"git+{ROOT.as_uri()}@{call('git', '-C', ROOT, 'rev-parse', 'HEAD').strip()}", tmp_path / "env"
    )
    assert_fault(installed(tmp_path / "env", FAULT))
    call(tmp_path / "env/bin/pip", "uninstall", "-y", "cuwhy")
    assert list((tmp_path / "env").rglob("*cuwhy*")) == []

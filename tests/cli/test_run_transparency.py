"""The program keeps its streams, status, signals and terminal."""

import json
import os
import pty
import select
import shutil
import signal
import subprocess
import sys

import pytest


def test_streams_and_status(cuwhy):
    result = cuwhy("run", "sh", "-c", "cat; echo oops >&2; exit 0", input=b"a\0b")
    assert (result.status, result.out, result.err) == (0, "a\0b", "oops\n")


def test_failure_that_no_agent_saw(cuwhy):
    result = cuwhy("run", "sh", "-c", "exit 42")
    assert result.status == 42 and "was not recorded" in result.err


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGTERM, signal.SIGKILL, signal.SIGINT])
def test_fatal_signal_is_raised_again(cuwhy, number):
    assert cuwhy("run", "sh", "-c", f"ulimit -c 0; kill -{int(number)} $$").status == -number


def test_statuses_of_its_own(cuwhy):
    assert [
        cuwhy("run", *words).status for words in (["no-such-program"], ["/"], [], ["--json", "-", "true"])
    ] == [127, 126, 125, 125]
    assert cuwhy("run", "--json", "/proc/nowhere", "true").status == 125


def test_descriptors_and_signal_state_are_the_callers(build):
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.close(0)

    for program in (["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        alone, under = (
            subprocess.run(prefix + program, preexec_fn=prepare, capture_output=True, timeout=30)
            for prefix in ([], [build / "bin/cuwhy", "run"])
        )
        assert (under.returncode, under.stdout) == (0, alone.stdout)


# Real-time signals queue, so one that came twice is counted twice.
COUNTER = """import signal, sys
numbers = {signal.SIGRTMIN, signal.SIGINT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
print("ready", flush=True)
seen = [signal.sigwaitinfo(numbers).si_signo]
while more := signal.sigtimedwait(numbers, 0.4):
    seen.append(more.si_signo)
print("saw", *seen, flush=True)
"""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGRTMIN, signal.SIGTERM])
def test_each_signal_arrives_once(build, send, number):
    command = [build / "bin/cuwhy", "run", sys.executable, "-c", COUNTER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        assert process.stdout.readline() == "ready\n"
        send(process.pid, number)
        assert process.communicate(timeout=30)[0] == f"saw {int(number)}\n"
    assert process.returncode == 0


def read_until(terminal, text):
    seen = b""
    while text not in seen:
        assert select.select([terminal], [], [], 20)[0], seen
        seen += os.read(terminal, 1)
    return seen


def start_shell():
    """An interactive shell's process and terminal."""
    pid, terminal = pty.fork()
    if pid == 0:
        os.execve(
            shutil.which("bash"), ["bash", "--norc", "-i"], {**os.environ, "PS1": "prompt>", "HISTFILE": ""}
        )
    return pid, terminal


def converse(line, exchanges):
    """Types a line at a shell, and then each reply once its cue has come."""
    pid, terminal = start_shell()
    try:
        for awaited, typed in [(b"prompt>", line.encode() + b"\n"), *exchanges]:
            seen = read_until(terminal, awaited)
            os.write(terminal, typed)
    finally:
        os.close(terminal)
        os.waitpid(pid, 0)
    return seen


def test_terminal_and_job_control(build, tmp_path):
    (tmp_path / "counter.py").write_text(
        'print("tty", sys.stdin.isatty(), input("name?"))\n'.join(["import sys\n", COUNTER])
    )
    exchanges = [
        (b"name?", b"\x1a"),
        (b"Stopped", b"fg\n"),
        (b"counter.py", b""),
        (b"counter.py", b"me\n"),
        (b"tty True me", b""),
        (b"ready", b"\x03"),
        (b"saw 2\r", b"echo status $?\n"),
        (b"status 0", b""),
    ]
    line = f"{build}/bin/cuwhy run {sys.executable} {tmp_path}/counter.py"
    assert converse(line, exchanges).endswith(b"status 0")


def test_pipes_close_when_the_program_closes_them(build, fake):
    script = '"$0" start sleep=20000 >/dev/null 2>&1 & echo $!; sleep 0.3; exec >&-; read line'
    command = [build / "bin/cuwhy", "run", "sh", "-c", script, build / "fake/actor-linked"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, env={**os.environ, **fake}, **pipes) as process:
        daemon = int(process.stdout.read())
        assert process.communicate(b"\n", timeout=10)[1] == b""
    os.kill(daemon, signal.SIGKILL)


def test_program_that_makes_its_own_group_keeps_the_terminal(build):
    line = f"{build}/bin/cuwhy run timeout 10 sh -c 'read x; echo got $x'\nme"
    assert converse(line, [(b"got me", b"")]).endswith(b"got me")


def test_ctrl_z_stops_the_whole_pipeline_of_such_a_program(build, tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    program = f"sh -c 'read x; echo got $x; read x <{gate}; echo got $x'"
    line = f"{build}/bin/cuwhy run timeout 30 {program} | cat\none"
    resume = f"(echo two >{gate} &); fg\n".encode()
    exchanges = [(b"got one", b"\x1a"), (b"Stopped", resume), (b"got two", b"")]
    assert converse(line, exchanges).endswith(b"got two")


def test_a_pager_gets_the_terminal_back_from_such_a_program(build):
    """Ctrl-C then reaches the program's children too, as it would alone."""
    program = """sh -c 'read x; echo $x; exec sleep 30'"""
    pager = """sh -c 'read x; echo more $x; read y </dev/tty; echo got $y; cat'"""
    line = f"{build}/bin/cuwhy run timeout 30 {program} | {pager}\none"
    exchanges = [(b"more one", b"two\n"), (b"got two", b"\x03"), (b"prompt>", b"")]
    assert b"Stopped" not in converse(line, exchanges)


def test_no_process_is_left_for_the_caller_to_reap(build):
    script = """import ctypes, os, subprocess, sys
ctypes.CDLL(None).prctl(36, 1)  # PR_SET_CHILD_SUBREAPER
subprocess.run(sys.argv[1:])
os.wait()"""
    command = [sys.executable, "-c", script, build / "bin/cuwhy", "run", "true"]
    assert "No child processes" in subprocess.run(command, capture_output=True, text=True).stderr


def test_report_to_a_descriptor_comes_once_after_the_programs_output(build, fake, tmp_path):
    log = tmp_path / "log"
    log.write_text("old\n")
    command = [build / "bin/cuwhy", "run", "--json", "/dev/stdout", build / "fake/actor-linked"]
    steps = ["start", "kernel=_Z7consumePKfPf", "fault", "wait"]
    with log.open("a") as out:
        subprocess.run(command + steps, cwd=tmp_path, env={**os.environ, **fake}, stdout=out, timeout=30)
    old, printed, report = log.read_text().split("\n", 2)
    assert (old, printed, json.loads(report)["findings"][0]["kernel"]) == ("old", "wait 700", "consume")

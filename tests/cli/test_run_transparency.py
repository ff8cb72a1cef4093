"""The program keeps its streams, status, signals and terminal, whatever it was built with."""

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


def test_terminal_and_job_control(build, tmp_path):
    (tmp_path / "counter.py").write_text(
        'print("tty", sys.stdin.isatty(), input("name?"))\n'.join(["import sys\n", COUNTER])
    )
    pid, terminal = start_shell()
    try:
        read_until(terminal, b"prompt>")
        os.write(terminal, f"{build}/bin/cuwhy run {sys.executable} {tmp_path}/counter.py\n".encode())
        for awaited, typed in [
            (b"name?", b"\x1a"),
            (b"Stopped", b"fg\n"),
            (b"counter.py", b""),
            (b"counter.py", b"me\n"),
            (b"tty True me", b""),
            (b"ready", b"\x03"),
            (b"saw 2\r", b"echo status $?\n"),
            (b"status 0", b""),
        ]:
            read_until(terminal, awaited)
            os.write(terminal, typed)
    finally:
        os.close(terminal)
        os.waitpid(pid, 0)


@pytest.fixture
def compile_c(tmp_path):
    def compiled(name, source, *flags, compiler="gcc"):
        subprocess.run(
            [compiler, "-D_GNU_SOURCE", "-xc", "-", "-o", tmp_path / name, *flags],
            input=source,
            text=True,
            check=True,
        )
        return tmp_path / name

    return compiled


LOOKUPS = """#include <dlfcn.h>
#include <stdio.h>
int main(void) {
    printf("%d", dlsym(RTLD_DEFAULT, "puts") && dlsym(RTLD_NEXT, "puts") && !dlerror());
    printf("%d", !dlsym(RTLD_DEFAULT, "cuInit") && dlerror());
    printf("%d", !dlsym(dlopen(NULL, RTLD_NOW), "cuLaunchKernel"));
}
"""
OWN_OPTIONS = 'const char *__asan_default_options(void) { return "detect_leaks=0"; }\n'


@pytest.mark.parametrize(
    ("compiler", "flags", "extra"),
    [
        ("gcc", [], ""),
        ("gcc", ["-fsanitize=address"], ""),
        ("gcc", ["-fsanitize=address"], OWN_OPTIONS),
        ("musl-gcc", [], ""),
    ],
)
def test_other_builds_run_and_see_no_driver(cuwhy, compile_c, compiler, flags, extra):
    result = cuwhy("run", compile_c("child", LOOKUPS + extra, *flags, "-ldl", compiler=compiler))
    assert (result.status, result.out, result.err) == (0, "111", "")


def test_another_preloaded_library_still_interposes(act, compile_c):
    source = """#include <dlfcn.h>
    #include <stdio.h>
    int cuCtxSynchronize(void) {
        return ((int (*)(void))dlsym(RTLD_NEXT, "cuCtxSynchronize"))() + 0 * puts("spy");
    }
    """
    library = compile_c("spy.so", source, "-shared", "-fPIC")
    result = act(
        "start wait CONSUME fault wait",
        env={"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"},
    )
    assert result.out.startswith("spy\nwait 0\n") and result.out.endswith("wait 700\n")
    assert result.findings[0]["kernel"] == "consume"


VARIABLES = """#include <dlfcn.h>
int (*cuInit)(unsigned);
int start(void) { cuInit = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit"); return cuInit(0) + 5; }
"""
STUBS = """#include <dlfcn.h>
int cuInit(unsigned flags) {
    return ((int (*)(unsigned))dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit"))(flags);
}
int start(void) { return cuInit(0) + 5; }
"""


@pytest.mark.parametrize("source", [VARIABLES, STUBS], ids=["variables", "stubs"])
def test_library_with_the_drivers_names_for_its_own(cuwhy, fake, compile_c, source):
    library = compile_c("loader.so", source, "-shared", "-fPIC", "-Wl,-z,now")
    result = cuwhy(
        "run", sys.executable, "-c", f"import ctypes; print(ctypes.CDLL('{library}').start())", env=fake
    )
    assert (result.out, result.report["coverage"]["processes"]) == ("5\n", 1)


def test_copied_to_a_folder_with_an_awkward_name(build, fake, tmp_path):
    home = tmp_path / "my tools: cuwhy"
    for part in ("bin", "lib"):
        shutil.copytree(build / part, home / part)
    command = [
        home / "bin/cuwhy",
        "run",
        build / "fake/actor-linked",
        "start",
        "kernel=_Z7consumePKfPf",
        "fault",
        "wait",
    ]
    done = subprocess.run(
        command, cwd=tmp_path, env={**os.environ, **fake}, capture_output=True, text=True, timeout=30
    )
    assert done.stderr.startswith("cuwhy: kernel consume wrote")


def test_variable_and_weak_reference_mean_what_they_do_alone(cuwhy, compile_c):
    library = compile_c(
        "libnames.so", "int (*cuInit)(unsigned); int is_set(void) { return cuInit != 0; }", "-shared", "-fPIC"
    )
    source = """int is_set(void); __attribute__((weak)) int cuMemAlloc_v2(void);
    int main(void) { return is_set() + 2 * (cuMemAlloc_v2 != 0); }"""
    assert cuwhy("run", compile_c("child", source, "-fPIE", "-pie", "-xnone", library)).status == 0


EARLY = "static int result; int get(void) { return result; } __attribute__((constructor)) static void early(void) "
WEAK = "__attribute__((weak)) int cuInit(unsigned); int start(void) { return cuInit ? cuInit(0) : 5; }\n"


@pytest.mark.parametrize("source", [VARIABLES, WEAK], ids=["variables", "weak"])
@pytest.mark.parametrize("is_linked", [True, False])
def test_the_names_are_right_in_a_librarys_constructor(cuwhy, fake, compile_c, source, is_linked):
    library = compile_c("libearly.so", source + EARLY + "{ result = start(); }", "-shared", "-fPIC")
    get = "get" if is_linked else f'((int (*)(void))dlsym(dlopen("{library}", RTLD_NOW), "get"))'
    main = f'#include <dlfcn.h>\n#include <stdio.h>\nint get(void); int main(void) {{ printf("%d", {get}()); }}'
    result = cuwhy("run", compile_c("child", main, "-xnone", *[library] * is_linked), env=fake)
    assert (result.status, result.out) == (0, "5")


def test_variables_of_a_library_that_a_profiled_program_loads(cuwhy, fake, compile_c):
    library = compile_c("loader.so", VARIABLES, "-shared", "-fPIC")
    main = f'#include <dlfcn.h>\nint main(void) {{ return ((int (*)(void))dlsym(dlopen("{library}", 2), "start"))(); }}'
    assert cuwhy("run", compile_c("child", main, "-pg", "-rdynamic"), env=fake).status == 5
    assert (cuwhy.folder / "gmon.out").exists()


@pytest.mark.parametrize(("command", "count"), [("run", "0"), ("check", "1")])
def test_only_check_adds_an_option_for_a_loaded_librarys_compiler(cuwhy, compile_c, command, count):
    declaration = "int nvrtcCompileProgram(void *program, int count, const char **options)"
    compiler = compile_c("libcompiler.so", declaration + " { return count; }", "-shared", "-fPIC")
    source = declaration + "; int build(void) { return nvrtcCompileProgram(0, 0, 0); }"
    user = compile_c("user.so", source, "-shared", "-fPIC", "-xnone", compiler)
    result = cuwhy(command, sys.executable, "-c", f"import ctypes; print(ctypes.CDLL('{user}').build())")
    assert result.out.strip() == count


def test_dlsym_in_a_forked_child_needs_no_lock_of_the_parents(cuwhy, compile_c):
    source = """#include <dlfcn.h>
    #include <link.h>
    #include <pthread.h>
    #include <sys/wait.h>
    #include <unistd.h>
    static volatile int is_held;
    static int stay(struct dl_phdr_info *object, size_t size, void *data) { is_held = 1; return pause(); }
    static void *hold(void *data) { dl_iterate_phdr(stay, data); return data; }
    int main(void) {
        pthread_t thread;
        int status;
        for (pthread_create(&thread, NULL, hold, NULL); !is_held;) {}
        if (!fork())
            _exit(alarm(10) + !dlsym(RTLD_DEFAULT, "puts"));
        wait(&status);
        _exit(status != 0);
    }"""
    assert cuwhy("run", compile_c("child", source, "-pthread")).status == 0


def test_program_built_with_memory_sanitizer(cuwhy, compile_c):
    try:
        program = compile_c("child", LOOKUPS, "-fsanitize=memory", compiler="clang")
        subprocess.run([program], capture_output=True, check=True)
    except subprocess.CalledProcessError:
        pytest.skip("MemorySanitizer is not installed, or does not run on this kernel")
    result = cuwhy("run", program)
    assert (result.status, result.out, result.err) == (0, "111", "")


def test_pipes_close_when_the_program_closes_them(build, fake):
    script = '"$0" start sleep=20000 >/dev/null 2>&1 & echo $!; sleep 0.3; exec >&-; read line'
    command = [build / "bin/cuwhy", "run", "sh", "-c", script, build / "fake/actor-linked"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, env={**os.environ, **fake}, **pipes) as process:
        daemon = int(process.stdout.read())
        assert process.communicate(b"\n", timeout=10)[1] == b""
    os.kill(daemon, signal.SIGKILL)


def test_program_that_makes_its_own_group_keeps_the_terminal(build):
    pid, terminal = start_shell()
    try:
        read_until(terminal, b"prompt>")
        os.write(terminal, f"{build}/bin/cuwhy run timeout 10 sh -c 'read x; echo got $x'\nme\n".encode())
        assert read_until(terminal, b"got me")
    finally:
        os.close(terminal)
        os.waitpid(pid, 0)

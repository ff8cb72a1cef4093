"""The shim loads into any program, and leaves its symbols as they were."""

import os
import shutil
import subprocess
import sys

import pytest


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


EARLY = """static int result;
int get(void) { return result; }
__attribute__((constructor)) static void early(void) { result = start(); }
"""
WEAK = "__attribute__((weak)) int cuInit(unsigned); int start(void) { return cuInit ? cuInit(0) : 5; }\n"


@pytest.mark.parametrize("source", [VARIABLES, WEAK], ids=["variables", "weak"])
@pytest.mark.parametrize("is_linked", [True, False])
def test_the_names_are_right_in_a_librarys_constructor(cuwhy, fake, compile_c, source, is_linked):
    library = compile_c("libearly.so", source + EARLY, "-shared", "-fPIC")
    get = "get" if is_linked else f'((int (*)(void))dlsym(dlopen("{library}", RTLD_NOW), "get"))'
    main = (
        f'#include <dlfcn.h>\n#include <stdio.h>\nint get(void); int main(void) {{ printf("%d", {get}()); }}'
    )
    result = cuwhy("run", compile_c("child", main, "-xnone", *[library] * is_linked), env=fake)
    assert (result.status, result.out) == (0, "5")


def test_variables_of_a_library_that_a_profiled_program_loads(cuwhy, fake, compile_c):
    library = compile_c("loader.so", VARIABLES, "-shared", "-fPIC")
    start = f'((int (*)(void))dlsym(dlopen("{library}", RTLD_NOW), "start"))'
    main = f"#include <dlfcn.h>\nint main(void) {{ return {start}(); }}"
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

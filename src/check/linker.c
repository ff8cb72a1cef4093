#include "check/linker.h"

#include "agent/streams.h"
#include "base/rank.h"
#include "check/layer.h"

#include <ctype.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MOST_OPTIONS = sizeof((struct linker *)0)->option_values / sizeof(void *),
    FIRST_WITH_THREADS = 13000,
    FEW_TASKS = 1024,
    MOST_THREADS = 16 // a quarter of the work is serial, and each thread takes memory
};

static struct load_options loading = {1, {CU_JIT_GENERATE_LINE_INFO, CU_JIT_SPLIT_COMPILE}, {(void *)1}};

// NVIDIA's compiler fails or hangs when it cannot have a thread, or that thread's memory.
static bool has_tight_limits(void) {
    struct rlimit space, data, tasks;
    return getrlimit(RLIMIT_AS, &space) != 0 || getrlimit(RLIMIT_DATA, &data) != 0 ||
           getrlimit(RLIMIT_NPROC, &tasks) != 0 || space.rlim_cur != RLIM_INFINITY ||
           data.rlim_cur != RLIM_INFINITY || tasks.rlim_cur < FEW_TASKS;
}

// A host's ranks compile at the same moment, and each thread takes memory, so they share the threads.
static int thread_count(int processors) {
    int asked = number_from_environment("CUWHY_COMPILE_THREADS"), ranks = MAX(ranks_on_this_host(), 1);
    int share = (int)MIN(sysconf(_SC_NPROCESSORS_ONLN), MOST_THREADS) / ranks;
    return asked > 0 ? MIN(asked, MOST_THREADS) : has_tight_limits() ? 1 : MAX(MIN(processors, share), 1);
}

// Left to itself, the driver would count the processors of the machine, and not those of the job.
static void choose_threads(void) {
    int version = 0;
    cpu_set_t allowed;
    if (ASK(cuDriverGetVersion, &version) && version >= FIRST_WITH_THREADS &&
        sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        loading.values[loading.count++] = (void *)(uintptr_t)thread_count(CPU_COUNT(&allowed));
}

struct load_options *load_options(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_threads);
    return &loading;
}

bool linker_init(struct linker *linker, struct error *error) {
    CUcontext current = NULL;
    (void)ASK(cuCtxGetCurrent, &current);
    if (current || ASK(cuCtxCreate_v2, &linker->own_context, 0, 0))
        return true;
    linker->own_context = NULL;
    return fail(error, "there was no context to compile it in");
}

static void end_trial(struct linker *linker) {
    if (linker->state)
        (void)ASK(cuLinkDestroy, linker->state);
    // Unloading waits for the GPU, which would spoil a capture.
    if (linker->module && !streams_are_being_captured())
        (void)ASK(cuModuleUnload, linker->module);
    linker->state = NULL;
    linker->module = NULL;
}

void linker_deinit(struct linker *linker) {
    end_trial(linker);
    if (linker->own_context)
        (void)ASK(cuCtxDestroy_v2, linker->own_context);
}

// The linker takes the GPU's plain architecture unless it is told of a suffix. 0 if there is none.
static uintptr_t special_target(const char *text) {
    const char *target = strstr(text, ".target sm_");
    char *suffix = "";
    unsigned long sm = target ? strtoul(target + strlen(".target sm_"), &suffix, 10) : 0;
    return *suffix == 'a'   ? CU_COMPUTE_ACCELERATED_TARGET_BASE + sm
           : *suffix == 'f' ? CU_COMPUTE_FAMILY_TARGET_BASE + sm
                            : 0;
}

// A newer toolkit's PTX seldom uses anything that an older driver lacks. False if it cannot go lower.
static bool lower_version(char *text) {
    char *version = strstr(text, ".version ");
    if (!version || !isdigit((unsigned char)*(version += strlen(".version "))) || version[1] != '.' ||
        version[0] < '8')
        return false;
    if (version[2] == '0')
        version[0]--;
    version[2] = version[2] == '0' ? '8' : (char)(version[2] - 1);
    return true;
}

// Fills in the options, and returns their count.
static unsigned choose_options(struct linker *linker, CUjit_option *options, uintptr_t target,
                               uintptr_t max_registers) {
    const struct {
        CUjit_option option;
        void *value;
    } all[] = {{CU_JIT_ERROR_LOG_BUFFER, linker->log},
               {CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, (void *)(sizeof linker->log - 1)},
               {load_options()->options[0], load_options()->values[0]},
               {load_options()->options[1], load_options()->values[1]},
               {CU_JIT_TARGET, (void *)target},
               {CU_JIT_MAX_REGISTERS, (void *)max_registers}};
    unsigned count = 0;
    for (size_t i = 0; i < MOST_OPTIONS; i++)
        if (all[i].value) {
            options[count] = all[i].option;
            linker->option_values[count++] = all[i].value;
        }
    return count;
}

static CUresult link_units(struct linker *linker, const struct ptx_result *units, size_t count,
                           uint32_t max_registers, size_t *failed) {
    CUjit_option options[MOST_OPTIONS];
    unsigned option_count = choose_options(linker, options, special_target(units->text), max_registers);
    CUresult result = driver_call(driver.cuLinkCreate_v2,
                                  WORDS(option_count, options, linker->option_values, &linker->state, 0, 0));
    if (result != CUDA_SUCCESS)
        linker->state = NULL;
    for (size_t i = 0; i < count && result == CUDA_SUCCESS; *failed = i++)
        result = driver_call(driver.cuLinkAddData_v2, WORDS(linker->state, CU_JIT_INPUT_PTX, units[i].text,
                                                            units[i].length + 1, "cuwhy", 0));
    if (result == CUDA_SUCCESS)
        result = driver_call(driver.cuLinkComplete,
                             WORDS(linker->state, &linker->image.data, &linker->image.size, 0, 0, 0));
    return result;
}

static CUresult try_once(struct linker *linker, const struct ptx_result *units, size_t count,
                         uint32_t max_registers, size_t *failed) {
    end_trial(linker);
    linker->image = (struct bytes){(uint8_t *)units->text, units->length + 1};
    CUresult result = count > 1 ? link_units(linker, units, count, max_registers, failed) : CUDA_SUCCESS;
    CUjit_option options[MOST_OPTIONS];
    if (result == CUDA_SUCCESS)
        result = driver_call(driver.cuModuleLoadDataEx,
                             WORDS(&linker->module, linker->image.data, choose_options(linker, options, 0, 0),
                                   options, linker->option_values, 0));
    if (result != CUDA_SUCCESS)
        linker->module = NULL;
    return result;
}

bool linker_run(struct linker *linker, const struct ptx_result *units, size_t count, uint32_t max_registers,
                struct error *error) {
    size_t failed = 0;
    CUresult result;
    do
        result = try_once(linker, units, count, max_registers, &failed);
    while (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION && lower_version(units[failed].text));
    return result == CUDA_SUCCESS ||
           fail(error, "the driver could not compile the rewritten code (error %d: %.*s)", result,
                (int)strcspn(linker->log, "\n"), linker->log);
}

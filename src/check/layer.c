#include "check/layer.h"

#include "agent/fences.h"
#include "agent/stacks.h"
#include "agent/streams.h"
#include "agent/tracks.h"
#include "check/canaries.h"
#include "check/kernels.h"
#include "check/objects.h"
#include "check/quarantine.h"
#include "check/races.h"
#include "check/reports.h"
#include "check/series.h"
#include "check/slicing.h"
#include "check/table.h"
#include "check/transfers.h"
#include "check/unwritten.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    NEAREST_CALLERS = 12,
    POLL_MICROSECONDS = 10000,
    EXIT_PATIENCE = 2000 // milliseconds
};

static const struct hook *const hook_lists[] = {copy_hooks,   guard_hooks, handle_hooks,  legacy_hooks,
                                                link_hooks,   load_hooks,  mapping_hooks, node_hooks,
                                                replay_hooks, swap_hooks,  unseen_hooks,  NULL};
const struct hook *const *checking_hook_lists = hook_lists;

uint32_t caller_among(const struct call *call, const char *const *texts) {
    uint32_t frame = site_of(call, 0).native, last = 0;
    for (int depth = 0; frame && depth < NEAREST_CALLERS; depth++, frame = recording->frames[frame].caller) {
        uint32_t path = recording->modules[recording->frames[frame].module].path;
        for (const char *const *text = texts; *text && path != last; text++)
            if (strstr(recording->strings + path, *text))
                return path;
        last = path;
    }
    return 0;
}

void checking_start(void) {
    if (is_slicing)
        return slicing_start();
    const char *wishes = getenv(VARIABLE_CHECK) ?: "";
    recording->check->wants_leaks = strstr(wishes, "leaks") != NULL;
    recording->check->wants_init = strstr(wishes, "init") != NULL;
    recording->check->wants_races = strstr(wishes, "races") != NULL;
    recording->used.check = 1;
}

static void *poll_reports(void *unused) {
    while (!recording->process->fatal_error) {
        usleep(POLL_MICROSECONDS);
        checking_report();
    }
    return unused;
}

// The program may leave without waiting for its last kernel, which may also never end.
static void finish(void) {
    if (!recording)
        return;
    RELAXED;
    for (int waited = 0;
         waited < EXIT_PATIENCE && !streams_are_being_captured() &&
         driver_call(driver.cuStreamQuery, WORDS(0, 0, 0, 0, 0, 0, 0)) == CUDA_ERROR_NOT_READY;
         waited++)
        usleep(1000);
    canaries_verify_all();
    checking_report();
}

static void start_watching(void) {
    sigset_t all, original;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &original);
    pthread_t thread;
    if (pthread_create(&thread, NULL, poll_reports, NULL) == 0) {
        pthread_setname_np(thread, "cuwhy-reports");
        pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &original, NULL);
    // At the first launch, so that it runs before the runtime's and the driver's own handlers.
    atexit(finish);
}

void watch_reports(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!is_slicing)
        pthread_once(&once, start_watching);
}

void checking_before_wait(const struct call *call) {
    if (call->entry->reveals == ENDS_CONTEXT)
        canaries_verify_all();
}

// Many of these calls only queue work, and a look at every module's reports would slow them.
void checking_after_wait(const struct call *call, bool has_succeeded) {
    if (call->entry->reveals <= REVEALS_NOTHING && !strstr(call->entry->name, "Synchronize"))
        return;
    if (has_succeeded)
        canaries_verify_due();
    checking_report();
}

void checking_end_context(uint32_t context, bool was_only_released) {
    unsigned flags;
    int is_active = true;
    if (was_only_released)
        (void)ASK(cuDevicePrimaryCtxGetState, recording->contexts[context].ordinal, &flags, &is_active);
    if (was_only_released && is_active)
        return;
    known_kernels_forget();
    reports_end_context();
    canaries_end_context(context);
    quarantine_end_context(context);
    series_end_context(context);
    table_end_context(context);
    races_end_context(context);
    transfers_end_context(context);
    LOCKED;
    objects_end_context(context);
}

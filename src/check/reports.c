#include "check/reports.h"

#include "agent/tracks.h"

#include "check/layer.h"
#include "check/races.h"
#include "check/unwritten.h"
#include "check/violations.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <utlist.h>

static struct program *watched;
static uint32_t ended_contexts = 1;
static bool has_news;

static size_t size_of_reports(const struct program *program) {
    return round_up(program->build->site_count * sizeof *program->reports, 4096);
}

// Memory of our own, since the driver's would go with its context, and the last reports with it.
static bool allocate(struct program *program) {
    void *memory =
        mmap(NULL, size_of_reports(program), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    LOCKED;
    program->reports = memory;
    LL_PREPEND2(watched, program, next_watched);
    return true;
}

static __attribute__((cold, noinline)) uint64_t map_reports(struct program *program) {
    static pthread_mutex_t mapping = PTHREAD_MUTEX_INITIALIZER;
    RELAXED;
    pthread_mutex_lock(&mapping);
    uint64_t address = 0;
    bool is_new = !program->reports;
    if ((!is_new || allocate(program)) &&
        (is_new || !ASK(cuMemHostGetDevicePointer_v2, &address, program->reports, 0)) &&
        !(ASK(cuMemHostRegister_v2, program->reports, size_of_reports(program),
              CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP) &&
          ASK(cuMemHostGetDevicePointer_v2, &address, program->reports, 0)))
        address = 0;
    // Where the address is the host's own, it is the same on every GPU.
    if (address == (uintptr_t)program->reports)
        __atomic_store_n(&program->mapped_after, ended_contexts, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&mapping);
    return address;
}

uint64_t reports_open(struct program *program) {
    bool is_mapped = __atomic_load_n(&program->mapped_after, __ATOMIC_ACQUIRE) == ended_contexts;
    return is_mapped ? (uintptr_t)program->reports : is_slicing ? 0 : map_reports(program);
}

void reports_end_context(void) {
    __atomic_add_fetch(&ended_contexts, 1, __ATOMIC_RELAXED);
}

void reports_close(struct program *program) {
    if (!program->reports)
        return;
    checking_report();
    {
        LOCKED;
        LL_DELETE2(watched, program, next_watched);
    }
    RELAXED;
    (void)ASK(cuMemHostUnregister, program->reports);
    munmap(program->reports, size_of_reports(program));
    free(program->violations);
    program->reports = NULL;
    program->violations = NULL;
    program->mapped_after = 0;
}

static uint32_t add(const struct violation_record *violation) {
    uint32_t row = RESERVE(violations, 1);
    if (!row) {
        note_loss(LOST_VIOLATIONS);
        return NO_ROW;
    }
    recording->violations[row] = *violation;
    has_news = true;
    return row;
}

void reports_add_guard(struct violation_record violation) {
    LOCKED;
    for (uint32_t row = 1; row < recording->used.violations; row++) {
        struct violation_record *old = &recording->violations[row];
        if (old->flags == violation.flags && old->owner == violation.owner &&
            old->launch.kernel == violation.launch.kernel &&
            memcmp(&old->allocation.allocated_at, &violation.allocation.allocated_at, sizeof(struct site)) ==
                0) {
            old->count++;
            return;
        }
    }
    add(&violation);
}

static void collect_site(struct program *program, const struct ptx_description *unit, uint32_t index) {
    const struct ptx_site *site = &ptx_sites(unit)[index];
    const struct check_report *report = &program->reports[unit->first_site + index];
    uint32_t *row = &program->violations[unit->first_site + index];
    if (!*row) {
        struct violation_record violation = violation_from(report, unit, site);
        bool is_dismissed = site->role == PTX_ROLE_UNWRITTEN && !unwritten_confirm(&violation, program, site);
        *row = is_dismissed ? NO_ROW : add(&violation);
    }
    if (*row == NO_ROW)
        return;
    uint32_t count = report->count;
    recording->violations[*row].count = count < CHECK_COUNT_LIMIT ? count + !count : CHECK_COUNT_LIMIT;
    recording->violations[*row].flags |= count < CHECK_COUNT_LIMIT ? 0 : VIOLATION_COUNT_STOPPED;
}

static void collect(struct program *program) {
    if (!program->violations && !(program->violations = calloc(program->build->site_count, sizeof(uint32_t))))
        return;
    if (recording->check->wants_races)
        races_note_losses(program);
    for (const struct ptx_description *unit = NULL; (unit = build_next_unit(program->build, unit));)
        for (uint32_t i = 0; i < unit->site_count; i++) {
            if (!__atomic_load_n(&program->reports[unit->first_site + i].ready, __ATOMIC_ACQUIRE))
                continue;
            if (reports_races(&ptx_sites(unit)[i]))
                has_news |= races_collect(program, unit, i);
            else
                collect_site(program, unit, i);
        }
}

void checking_report(void) {
    bool must_tell;
    {
        LOCKED;
        for (struct program *program = watched; program; program = program->next_watched)
            if (reports_are_waiting(program))
                collect(program);
        must_tell = has_news;
        has_news = false;
    }
    if (must_tell)
        recorder_ask(MESSAGE_FOUND);
}

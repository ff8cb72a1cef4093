// Which refusals matter. Programs and libraries provoke errors on purpose, so the evidence is what came next.
#include "diagnose/refused.h"

#include "base/memory.h"
#include "base/prefix.h"

#include <signal.h>
#include <string.h>

// A program that checks for errors once a step may make about this many launches before it looks.
enum {
    FEW_LAUNCHES = 16
};

// NOLINTBEGIN(bugprone-macro-parentheses): a declared name cannot have them
#define EACH_REFUSAL(other, capture)                                    \
    for (const struct refusal_record *other = (capture)->refusals.rows; \
         (other) < (capture)->refusals.rows + (capture)->refusals.count; (other)++)
// NOLINTEND(bugprone-macro-parentheses)

// Any other signal comes from outside, and says nothing about the program.
static bool is_own_signal(uint32_t number) {
    return number == SIGABRT || number == SIGSEGV || number == SIGBUS || number == SIGFPE ||
           number == SIGILL || number == SIGTRAP;
}

uint64_t launches_after(const struct capture *capture, const struct refusal_record *record) {
    uint64_t after = PROCESS(capture)->launch_count - record->launches_before, refused = 0;
    // Those that the driver refused were counted too, and are not progress.
    EACH_REFUSAL(other, capture) {
        if (other->time >= record->time && other->count &&
            starts_with(capture_text(capture, other->api), "cuLaunch"))
            refused += other->kind == REFUSED_ALLOCATION ? other != record : other->count - (other == record);
    }
    return after > refused ? after - refused : 0;
}

static bool has_failed_after(const struct capture *capture, const struct refusal_record *record) {
    const struct process_record *process = PROCESS(capture);
    if (record->is_at_exit)
        return false;
    // abort() and MPI_Abort leave no status to see, but nor does the kill that the other ranks then get.
    if (process->ending == ENDING_UNKNOWN && process->run_has_failed)
        return process->fatal_error || launches_after(capture, record) <= FEW_LAUNCHES;
    return process->fatal_error || (process->ending == ENDING_EXIT && process->status) ||
           (process->ending == ENDING_SIGNAL && is_own_signal(process->status));
}

static bool has_null_argument(const json_t *object) {
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(object, "arguments"), index, item)
        if (strcmp(json_string_value(json_object_get(item, "state")), "null") == 0)
            return true;
    return false;
}

// A null pointer was used after this refusal, by a copy or by the kernel that faulted.
static bool is_followed_by_null(const struct capture *capture, const struct refusal_record *record,
                                const json_t *exception) {
    EACH_REFUSAL(later, capture) {
        if (later->kind == REFUSED_COPY && later->time > refusal_first_time(record) &&
            ((later->destination.kind && !later->destination.address) ||
             (later->source.kind && !later->source.address)))
            return true;
    }
    const char *cause = json_string_value(json_object_get(exception, "cause"));
    bool is_null = cause ? strcmp(cause, "null") == 0 : has_null_argument(exception);
    size_t index;
    json_t *suspect;
    json_array_foreach (json_object_get(exception, "suspects"), index, suspect)
        is_null |= has_null_argument(suspect);
    return is_null;
}

struct allocations_around {
    bool any_since, same_script_line_since, same_place_before;
};

static struct allocations_around allocations_around(const struct capture *capture,
                                                    const struct refusal_record *record) {
    struct allocations_around around = {0};
    for (size_t i = 0; i < capture->allocations.count; i++) {
        const struct allocation_record *allocation = &capture->allocations.rows[i];
        if (allocation->allocated <= record->time) {
            around.same_place_before |=
                !memcmp(&allocation->allocated_at, &record->site, sizeof record->site);
        } else if (allocation->kind != ALLOCATION_VARIABLE) {
            around.any_since = true;
            around.same_script_line_since |=
                record->site.python && allocation->allocated_at.python == record->site.python;
        }
    }
    return around;
}

// The runtime was asked to launch this one kernel, and the driver never saw it.
static bool was_held_back(struct capture *capture, const struct refusal_record *record) {
    if (record->count > 1 || !record->kernel_name || site_is_in_library(capture, record->site))
        return false;
    for (size_t i = 0; i < capture->kernels.count; i++)
        if (capture->kernels.rows[i].name == record->kernel_name)
            return false;
    // Loading it may have failed, which has a finding of its own.
    EACH_REFUSAL(other, capture) {
        if (other->time > record->time && other->launches_before == record->launches_before &&
            (other->kind == REFUSED_CODE || (other->kind == REFUSED_ALLOCATION && !other->size)))
            return false;
    }
    AUTO_FREE char *api = site_api(capture, record->site, 0);
    return starts_with(api, "cudaLaunch");
}

static enum standing standing_of_allocation(const struct capture *capture,
                                            const struct refusal_record *record, const json_t *exception) {
    bool failed = has_failed_after(capture, record), is_library = site_is_in_library(capture, record->site);
    uint64_t launches = launches_after(capture, record);
    struct allocations_around around = allocations_around(capture, record);
    if (is_library && (!failed || exception || launches > FEW_LAUNCHES || around.same_script_line_since))
        return HARMLESS;
    if (!is_library && is_followed_by_null(capture, record, exception))
        return failed ? CAUSE : MINOR;
    // A line that had worked before may be a search for the limit.
    if (!failed)
        return launches || around.any_since || around.same_place_before ? HARMLESS : MINOR;
    if (launches > FEW_LAUNCHES)
        return around.any_since && !exception ? HARMLESS : MINOR;
    return around.any_since || (launches && (exception || is_library)) ? MINOR : CAUSE;
}

// These can end a program only by the error that they leave behind.
static bool loses_no_work(const struct refusal_record *record) {
    return record->kind == REFUSED_FREE ||
           (record->kind == REFUSED_LAUNCH && !(record->grid[0] && record->grid[1] && record->grid[2]));
}

enum standing standing_of(struct capture *capture, const struct refusal_record *record,
                          const json_t *exception) {
    if (!record->kind || record->is_recovered ||
        (record->kind == REFUSED_UNSEEN && !was_held_back(capture, record)))
        return HARMLESS;
    bool failed = has_failed_after(capture, record);
    uint64_t launches = launches_after(capture, record);
    if (record->kind == REFUSED_START)
        return failed ? MINOR : HARMLESS;
    if (record->kind == REFUSED_ALLOCATION || record->kind == REFUSED_PINNING)
        return standing_of_allocation(capture, record, exception);
    if (!site_is_in_library(capture, record->site)) {
        bool is_beside_the_point =
            (loses_no_work(record) && launches > FEW_LAUNCHES) || (record->kind == REFUSED_FREE && exception);
        return failed && !is_beside_the_point ? CAUSE : MINOR;
    }
    // Libraries check what they call, so one that carried on was only trying. An extension may not check,
    // and then a launch soon after is blamed for its error.
    if (!failed || launches > FEW_LAUNCHES)
        return HARMLESS;
    if (record->kind == REFUSED_CODE)
        return launches || exception || allocations_around(capture, record).any_since ? HARMLESS : CAUSE;
    return launches || exception ? MINOR : CAUSE;
}

#include "check/series.h"

#include "agent/tracks.h"
#include "check/layer.h"

enum {
    COMPANIONS = 3, // in the queue, of each series: two events and a memset
    LOGS_PER_CONTEXT = SERIES_PER_CONTEXT * LOGS_PER_SERIES
};

// Each has its share of the rows and the logs.
static struct share {
    uint32_t context; // 0 if it is free
    CUdeviceptr cells, logs;
} shares[SERIES_CONTEXTS];

// The caller holds the lock.
static struct share *share_of(uint32_t context) {
    for (struct share *share = shares; share < shares + SERIES_CONTEXTS; share++)
        if (share->context == context)
            return share;
    return NULL;
}

static struct series_record *rows_of(const struct share *share) {
    return recording->series + (share - shares) * SERIES_PER_CONTEXT;
}

// The driver maps whole pages.
static uint32_t first_log(const struct share *share) {
    return -(uintptr_t)recording->slice_logs % 4096 / sizeof(struct slice_log) +
           (share - shares) * LOGS_PER_CONTEXT;
}

// The times of a series are kept until they have been asked for.
void outcome_set(uint64_t sequence, const char *reason) {
    LOCKED;
    struct outcome_record *outcome = &recording->outcomes[sequence % CAPACITY_outcomes];
    if (!outcome->parts)
        *outcome = (struct outcome_record){sequence, recorder_string(reason)};
    recording->used.outcomes = CAPACITY_outcomes;
}

struct outcome_record outcome_take(const struct launch_record *launch) {
    series_survey(launch->context, 0);
    LOCKED;
    struct outcome_record *kept = &recording->outcomes[launch->sequence % CAPACITY_outcomes], outcome = *kept;
    if (outcome.sequence != launch->sequence)
        return (struct outcome_record){0};
    kept->parts = 0;
    return outcome;
}

const struct slice_log *series_log(const struct series_record *series, uint32_t part) {
    const struct slice_log *log = &recording->slice_logs[series->first_log + part];
    return part < series->queued && __atomic_load_n(&log->began, __ATOMIC_ACQUIRE) ? log : NULL;
}

// A part lasts until the next begins.
static void retire(struct series_record *series) {
    struct outcome_record sum = {series->sequence};
    bool was_stretched = false;
    for (const struct slice_log *log = series_log(series, 0);
         sum.parts + 1 < series->queued && log->first < series->blocks; log++, sum.parts++) {
        float seconds = (float)((double)(log[1].began - log->began) / 1e9);
        sum.seconds += seconds;
        if (seconds > sum.longest)
            sum.longest = seconds, was_stretched = sum.parts >= series->on_time;
    }
    sum.reason = recorder_string(was_stretched ? "it needed more parts than fit into the GPU's queue"
                                               : "its blocks are long themselves, or it shared the GPU");
    recording->outcomes[series->sequence % CAPACITY_outcomes] = sum;
    series->sequence = 0;
}

struct survey series_survey(uint32_t context, uint64_t horizon) {
    LOCKED;
    struct share *share = context ? share_of(context) : NULL;
    if (!share)
        return (struct survey){QUEUE_ROOM};
    struct survey found = {0};
    uint32_t waiting = 0, rows = 0;
    for (struct series_record *series = rows_of(share); series < rows_of(share) + SERIES_PER_CONTEXT;
         series++) {
        if (!series->sequence)
            continue;
        uint32_t begun = 0;
        while (series_log(series, begun))
            begun++;
        if (begun == series->queued && !series->is_open) {
            retire(series);
            continue;
        }
        rows++;
        waiting += (series->queued - begun) * series->weight + COMPANIONS;
        if (series->sequence <= horizon) {
            found.left += series->queued - begun + 1;
            found.is_running |= begun > 0;
        }
    }
    found.room = rows < SERIES_PER_CONTEXT && waiting < QUEUE_ROOM ? QUEUE_ROOM - waiting : 0;
    return found;
}

static struct share *take_share(uint32_t context) {
    LOCKED;
    struct share *share = share_of(context) ?: share_of(0);
    if (share)
        share->context = context;
    return share;
}

static bool map_memory(struct share *share) {
    static pthread_mutex_t mapping = PTHREAD_MUTEX_INITIALIZER;
    struct slice_log *logs = recording->slice_logs + first_log(share);
    RELAXED;
    pthread_mutex_lock(&mapping);
    if (!share->cells && !ASK(cuMemAlloc_v2, &share->cells, LOGS_PER_CONTEXT * sizeof(struct slice_cell)))
        share->cells = 0;
    if (share->cells && !share->logs) {
        (void)ASK(cuMemHostRegister_v2, logs, LOGS_PER_CONTEXT * sizeof *logs, CU_MEMHOSTREGISTER_DEVICEMAP);
        if (!ASK(cuMemHostGetDevicePointer_v2, &share->logs, logs, 0))
            share->logs = 0;
    }
    bool is_mapped = share->logs;
    pthread_mutex_unlock(&mapping);
    return is_mapped;
}

bool series_prepare(uint32_t context) {
    struct share *share = take_share(context);
    return share && map_memory(share);
}

struct series_record *series_open(uint32_t context, struct series_record series, struct slice_launch *first) {
    LOCKED;
    struct share *share = share_of(context);
    if (!share || series_survey(context, 0).room < (series.queued - 1) * series.weight)
        return NULL;
    for (size_t index = 0; index < SERIES_PER_CONTEXT; index++) {
        struct series_record *row = rows_of(share) + index;
        if (row->sequence)
            continue;
        series.first_log = first_log(share) + index * LOGS_PER_SERIES;
        series.is_open = true;
        memset(recording->slice_logs + series.first_log, 0, series.queued * sizeof(struct slice_log));
        first->cell = share->cells + index * LOGS_PER_SERIES * sizeof(struct slice_cell);
        first->log = share->logs + index * LOGS_PER_SERIES * sizeof(struct slice_log);
        recording->used.series = CAPACITY_series;
        if (recording->used.slice_logs < series.first_log + LOGS_PER_SERIES)
            recording->used.slice_logs = series.first_log + LOGS_PER_SERIES;
        *row = series;
        return row;
    }
    return NULL;
}

void series_end_context(uint32_t context) {
    LOCKED;
    struct share *share = context ? share_of(context) : NULL;
    if (share) {
        memset(rows_of(share), 0, SERIES_PER_CONTEXT * sizeof(struct series_record));
        *share = (struct share){0};
    }
}

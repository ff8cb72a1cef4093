#include "memtest/run.h"

#include "base/memory.h"
#include "memtest/pass.h"

#include <sys/param.h>
#include <sys/random.h>

// A test that fails for the first time is run this many times more, to tell a fault from an accident.
enum {
    CONFIRMATIONS = 2
};

static const double SENSOR_INTERVAL = 0.25;

bool run_continues(struct run *run) {
    const struct memtest_options *options = run->options;
    run->heartbeat++;
    bool time_counts = options->timed || (!options->rounds && (run->rounds || run->errors));
    return !run->failed && !options->interrupted &&
           !(time_counts && seconds_now() - run->start >= options->seconds);
}

bool run_require(struct run *run, bool success) {
    run->heartbeat++;
    run->failed |= !success;
    return success;
}

bool run_launch(struct run *run, enum kernel kernel, struct launch_shape shape, void *arguments) {
    double start = seconds_now();
    if (run->failed || !run_require(run, card_launch(&run->card, kernel, shape, arguments, &run->error)))
        return false;
    double seconds = seconds_now() - start;
    run->longest_launch = MAX(run->longest_launch, seconds);
    return true;
}

uint32_t run_random(struct run *run) {
    return scramble(++run->random_state);
}

static void read_sensors(struct run *run) {
    nvml_sensors(run->card.uuid.text, &run->loaded);
    run->hottest = MAX(run->hottest, run->loaded.temperature);
    run->hottest_memory = MAX(run->hottest_memory, run->loaded.memory_temperature);
    if (run->loaded.throttle_reasons != NOT_AVAILABLE)
        run->throttle_reasons |= run->loaded.throttle_reasons;
    run->sensors_read = seconds_now();
}

void run_note_failure(struct run *run, enum suspect suspect, uint64_t count) {
    read_sensors(run);
    errors_add_pass(&run->evidence[suspect], run->test, run->loaded.temperature);
    run->records[run->test].errors += count;
    run->errors += count;
}

static void run_test(struct run *run) {
    struct test_record *record = &run->records[run->test];
    uint64_t errors = record->errors;
    tests[run->test].run(run);
    if (!run_continues(run))
        return;
    if (!record->completed++ || seconds_now() - run->sensors_read > SENSOR_INTERVAL)
        read_sensors(run);
    if (record->errors > errors)
        record->failed++;
    else if (run->loaded.temperature != NOT_AVAILABLE)
        record->passed_at[MIN(run->loaded.temperature, TEMPERATURES - 1)]++;
}

static void run_round(struct run *run) {
    for (enum test test = 0; test < TEST_COUNT && run_continues(run); test++) {
        if (!(run->options->tests >> test & 1))
            continue;
        run->current_test = run->test = test;
        bool had_failed = run->records[test].errors;
        run_test(run);
        for (int i = 0; i < CONFIRMATIONS && !had_failed && run->records[test].errors; i++)
            run_test(run);
    }
    if (run_continues(run) && run->rounds++ == 0)
        run->first_round_seconds = seconds_now() - run->start;
}

static void prepare(struct run *run) {
    run->log = xcalloc(1, sizeof *run->log + run->card.place_count * sizeof(struct tally));
    for (int i = 0; i < SUSPECT_COUNT; i++)
        errors_init(&run->evidence[i], run->card.place_count);
    // Each run tries other data.
    (void)!getrandom(&run->random_state, sizeof run->random_state, GRND_NONBLOCK);
    nvml_health(run->card.uuid.text, &run->before);
    run->loaded = run->before;
#define X(name) run->after.name = NOT_AVAILABLE;
    HEALTH_READINGS(X)
#undef X
    run->hottest = run->before.temperature;
    run->hottest_memory = run->before.memory_temperature;
    run->start = seconds_now();
}

void run_execute(struct run *run) {
    run_require(run, card_open(&run->card, run->options->size, &run->error));
    run->opened = !run->failed;
    prepare(run);
    run->started = true;
    if (run->opened)
        pass_prove_checker(run);
    while (run_continues(run) && (!run->options->rounds || run->rounds < run->options->rounds))
        run_round(run);
    run->seconds = seconds_now() - run->start;
    nvml_health(run->card.uuid.text, &run->after);
    if (run->host_buffer)
        driver.cuMemFreeHost(run->host_buffer);
    card_close(&run->card);
    run->finished = true;
}

uint32_t run_completed_tests(const struct run *run) {
    uint32_t completed = 0;
    for (int test = 0; test < TEST_COUNT; test++)
        completed |= (uint32_t)(run->records[test].completed > 0) << test;
    return completed;
}

void run_deinit(struct run *run) {
    for (int i = 0; i < SUSPECT_COUNT; i++)
        errors_deinit(&run->evidence[i]);
    free(run->log);
}

#include "agent/fault.h"

#include "agent/callbacks.h"
#include "agent/contexts.h"
#include "agent/dump.h"
#include "agent/evacuate.h"
#include "agent/graphs.h"
#include "agent/interrupt.h"
#include "agent/recorder.h"
#include "agent/stacks.h"

#include <unistd.h>

// In milliseconds.
enum {
    WAIT_FOR_DUMP = 300,
    WAIT_FOR_HOOKS = 50,
    WAIT_FOR_NOTICE = 100
};

static pthread_mutex_t reporting = PTHREAD_MUTEX_INITIALIZER;
static volatile bool is_parked, is_noticed;
static bool is_published;

bool is_fatal(CUresult result) {
    switch (result) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
        return true;
    default:
        return false;
    }
}

static bool any_thread_in_hook(void) {
    for (const struct thread *thread = threads_first(); thread; thread = thread->next)
        if (thread->is_in_hook)
            return true;
    return false;
}

// The caller holds `reporting`.
static void publish(void) {
    if (!is_published) {
        for (int waited = 0; waited < WAIT_FOR_HOOKS && any_thread_in_hook(); waited++)
            usleep(1000);
        graphs_record_nodes();
    }
    is_published = true;
    CHECKING(checking_report());
    recorder_ask(MESSAGE_FAILED);
}

// Some faults reach a waiting call before the dump is written. The program must not exit under it.
static void wait_for_dump(void) {
    size_t size = 0;
    for (int idle = 0; idle < WAIT_FOR_DUMP && !is_parked; idle = size == dump_size() ? idle + 1 : 0) {
        size = dump_size();
        usleep(1000);
    }
}

__attribute__((cold, noinline)) void fault_notice(const struct call *call, CUresult result) {
    interrupt_hold();
    if (!is_fatal(result))
        return;
    pthread_mutex_lock(&reporting);
    if (!is_noticed) {
        is_noticed = true;
        struct process_record *process = recording->process;
        process->fatal_error = result;
        process->noticed_at = site_of(call, 0);
        process->noticed_by = recorder_string(call->entry->name);
        process->noticed_context = context_current();
        if (process->dump_state == DUMP_ENABLED)
            wait_for_dump();
        publish();
    }
    pthread_mutex_unlock(&reporting);
}

// A program that is busy on the host may not call the driver for a long time. The report does not wait for
// it.
static void *finish(void *unused) {
    for (int waited = 0; waited < WAIT_FOR_NOTICE && !is_noticed; waited++)
        usleep(1000);
    pthread_mutex_lock(&reporting);
    if (!is_published)
        publish();
    pthread_mutex_unlock(&reporting);
    callbacks_fail(recording->process->fatal_error);
    return unused;
}

static void *stop(void *unused) {
    struct process_record *process = recording->process;
    if (!process->fatal_error) {
        CUresult error = recorder_ask(MESSAGE_DUMPED);
        process->fatal_error = error ? error : CUDA_ERROR_LAUNCH_FAILED;
    }
    stopped_with = process->fatal_error;
    pthread_t finisher;
    pthread_detach(pthread_self());
    if (pthread_create(&finisher, NULL, finish, NULL) == 0)
        pthread_detach(finisher);
    evacuate();
    return unused;
}

void fault_park(void) {
    interrupt_hold();
    // On a new thread, since this one could be the program's own, which must be led out like the others.
    pthread_t stopper;
    if (!__atomic_exchange_n(&is_parked, true, __ATOMIC_ACQ_REL) &&
        pthread_create(&stopper, NULL, stop, NULL) != 0)
        stop(NULL);
    for (;;)
        pause();
}

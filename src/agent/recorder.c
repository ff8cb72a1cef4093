#include "agent/recorder.h"

#include "agent/map.h"
#include "base/rank.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    REPLY_SECONDS = 30
};

struct recording *recording;

static int monitor = -1, dump = -1;
static pid_t monitor_pid;

pthread_mutex_t *recorder_lock(void) {
    static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    pthread_mutex_lock(&lock);
    return &lock;
}

void recorder_unlock(pthread_mutex_t **lock) {
    pthread_mutex_unlock(*lock);
}

uint32_t recorder_reserve(uint32_t *used, uint32_t capacity, size_t count) {
    uint32_t first = *used ? *used : 1;
    if (count > capacity - first)
        return 0;
    *used = first + count;
    return first;
}

uint32_t recorder_string(const char *text) {
    static struct map known;
    size_t size = strlen(text) + 1;
    uint64_t hash = hash_bytes(0, text, size);
    LOCKED;
    uint32_t offset = map_get(&known, hash);
    if (!offset && (offset = RESERVE(strings, size))) {
        memcpy(recording->strings + offset, text, size);
        map_put(&known, hash, offset);
    }
    return offset;
}

// Far from the numbers that a program is given if it has closed its output, or all of its descriptors.
static int out_of_the_way(int descriptor) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    int moved =
        fcntl(descriptor, F_DUPFD_CLOEXEC, (int)(limit.rlim_cur < 1024 ? limit.rlim_cur : 1024) * 7 / 8);
    if (moved < 0)
        return descriptor;
    close(descriptor);
    return moved;
}

// The program may have closed our descriptors and reused their numbers.
static bool is_connected(void) {
    return monitor >= 0 && socket_peer(monitor).pid == monitor_pid;
}

static void detach(void) {
    recording = NULL;
    if (is_connected()) {
        close(monitor);
        close(dump);
    }
    monitor = dump = -1;
}

static bool connect_to_monitor(void) {
    const char *name = getenv(VARIABLE_MONITOR);
    if (!name)
        return false;
    struct sockaddr_un address;
    socklen_t size = monitor_address(name, &address);
    monitor = out_of_the_way(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    struct timeval patience = {REPLY_SECONDS};
    setsockopt(monitor, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(monitor, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    bool connected = TEMP_FAILURE_RETRY(connect(monitor, (struct sockaddr *)&address, size)) == 0;
    struct ucred peer = socket_peer(monitor);
    monitor_pid = peer.pid;
    if (connected && (peer.uid == geteuid() || peer.uid == 0))
        return true;
    close(monitor);
    monitor = -1;
    return false;
}

static bool send_message(uint32_t message) {
    return TEMP_FAILURE_RETRY(send(monitor, &message, sizeof message, MSG_NOSIGNAL)) == sizeof message;
}

static bool send_hello(int memory) {
    uint32_t message = MESSAGE_HELLO;
    int descriptors[HELLO_DESCRIPTORS] = {memory, dump};
    _Alignas(struct cmsghdr) char space[CMSG_SPACE(sizeof descriptors)] = {0};
    struct msghdr packet = {.msg_iov = &(struct iovec){&message, sizeof message},
                            .msg_iovlen = 1,
                            .msg_control = space,
                            .msg_controllen = sizeof space};
    struct cmsghdr *control = (struct cmsghdr *)space;
    *control = (struct cmsghdr){CMSG_LEN(sizeof descriptors), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(control), descriptors, sizeof descriptors);
    return TEMP_FAILURE_RETRY(sendmsg(monitor, &packet, MSG_NOSIGNAL)) == sizeof message;
}

// Allocated now, since a page that cannot be had later is a SIGBUS. Passing the file size limit is a SIGXFSZ.
static struct recording *map_recording(int memory) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof *recording ||
        TEMP_FAILURE_RETRY(fallocate(memory, 0, 0, sizeof *recording)) != 0)
        return NULL;
    struct recording *mapping = mmap(NULL, sizeof *recording, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    madvise(mapping, sizeof *recording, MADV_DONTFORK);
    // The first launches would each wait for a page of these rings.
    memset(mapping->launches, 0, sizeof mapping->launches);
    memset(mapping->arguments, 0, sizeof mapping->arguments);
    return mapping;
}

static void record_exit(int status, void *unused __attribute__((unused))) {
    if (recording) {
        recording->process->ending = ENDING_EXIT;
        recording->process->status = status & 0xff;
        job_stamp(&recording->job->ended_at);
    }
}

uint64_t recorder_milliseconds(void) {
    static uint64_t start;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    uint64_t milliseconds = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    start = start ? start : milliseconds;
    return milliseconds - start;
}

static void describe_process(void) {
    recorder_milliseconds();
    char host[HOST_NAME_MAX + 1] = "", program[PATH_MAX] = "";
    gethostname(host, sizeof host - 1);
    struct process_record *process = recording->process;
    process->started_at = time(NULL);
    process->pid = getpid();
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    process->has_blocking_launches = blocking && strcmp(blocking, "1") == 0;
    process->rank = rank_from_environment();
    recording->job[0] = job_from_environment();
    recording->used.job = 1;
    process->host = recorder_string(host);
    if (readlink("/proc/self/exe", program, sizeof program - 1) > 0)
        process->program = recorder_string(program);
}

static void start(void) {
    if (!connect_to_monitor())
        return;
    int memory = memfd_create("cuwhy-recording", MFD_CLOEXEC);
    dump = out_of_the_way(memfd_create("cuwhy-dump", MFD_CLOEXEC));
    struct recording *mapping = map_recording(memory);
    if (mapping && send_hello(memory)) {
        mapping->used.process = mapping->process->clock = 1;
        mapping->used.streams = CAPACITY_streams;
        __atomic_store_n(&recording, mapping, __ATOMIC_RELEASE);
        describe_process();
        pthread_atfork(NULL, NULL, detach);
        on_exit(record_exit, NULL);
    } else {
        send_message(MESSAGE_UNRECORDED);
        if (mapping)
            munmap(mapping, sizeof *mapping);
        detach();
    }
    close(memory);
}

void recorder_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}

int recorder_dump_descriptor(void) {
    return is_connected() ? dump : -1;
}

uint32_t recorder_ask(enum message message) {
    static pthread_mutex_t conversation = PTHREAD_MUTEX_INITIALIZER;
    static bool has_given_up; // a late reply would be taken for the next one
    uint32_t reply = 0;
    if (recording && message != MESSAGE_HUNG)
        job_stamp(&recording->job->failed_at);
    pthread_mutex_lock(&conversation);
    has_given_up = has_given_up || !is_connected() || !send_message(message) ||
                   TEMP_FAILURE_RETRY(recv(monitor, &reply, sizeof reply, 0)) != sizeof reply;
    pthread_mutex_unlock(&conversation);
    return reply;
}

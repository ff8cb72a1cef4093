// How the agent in each CUDA process talks to the monitor that `cuwhy run` starts: packets of one uint32_t
// over a socket in the abstract namespace. The connection's end tells the monitor that the process is gone.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#define VARIABLE_MONITOR "CUWHY_MONITOR" // the socket's name
#define VARIABLE_NO_DUMP "CUWHY_NO_DUMP"
#define VARIABLE_WATCH "CUWHY_WATCH"     // --watchdog and --hang-after in nanoseconds, then 1 for --timings
#define VARIABLE_KERNEL "CUWHY_KERNEL"   // --kernel
#define VARIABLE_SYMBOLS "CUWHY_SYMBOLS" // --kernel-name, as a regular expression
#define VARIABLE_EXCLUDED_SYMBOLS "CUWHY_EXCLUDED_SYMBOLS"

enum message {
    MESSAGE_HELLO = 1,  // carries the recording's descriptor and the dump's
    MESSAGE_UNRECORDED, // there is no room for a recording
    MESSAGE_DUMPED,     // the reply is the CUresult that the dumped exception stands for
    MESSAGE_HUNG,       // a launch has passed --hang-after; the reply comes when the report is out
    MESSAGE_FAILED,     // the reply comes when the report is out
    MESSAGE_FOUND       // `check` has new violations; likewise
};

enum {
    HELLO_DESCRIPTORS = 2,
    PIPE_PATH_SIZE = 32
};

// The FIFO through which a dying process asks the driver for a dump.
static inline void dump_pipe_path(uint64_t token, char path[PIPE_PATH_SIZE]) {
    snprintf(path, PIPE_PATH_SIZE, "/tmp/cuwhy-%016llx", (unsigned long long)token);
}

static inline socklen_t monitor_address(const char *name, struct sockaddr_un *address) {
    *address = (struct sockaddr_un){AF_UNIX};
    size_t length = strlen(name) < sizeof address->sun_path ? strlen(name) : 0;
    memcpy(address->sun_path + 1, name, length);
    return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

// Who is at the other end, or a pid of -1.
static inline struct ucred socket_peer(int socket) {
    struct ucred peer = {-1, -1, -1};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}

// The CUDA processes of one run, and the report that they add up to.
#pragma once

#include "capture/protocol.h"
#include "monitor/evidence.h"
#include "monitor/host.h"
#include "monitor/monitor.h"
#include "monitor/ranks.h"

#include <unistd.h>

struct client {
    struct client *prev, *next;
    int socket;
    pid_t pid;
    bool is_recorded;
    struct evidence evidence;
};

struct session {
    const struct monitor_options *options;
    pid_t program;
    bool has_ended;
    struct client *clients;
    void (*greet_newcomers)(struct session *session); // whose first message may still be waiting
    struct client *undecided;   // that ended without exit() after a refusal, until the run's status is known
    struct client *likeliest;   // of those that ended with no finding, the one to keep if the run fails
    struct findings findings;   // of those that have ended
    struct findings overruns;   // likewise
    struct findings violations; // likewise, with the coverage of `check`
    bool has_hung;              // and was ended for it
    size_t recorded, unrecorded;
    uint64_t launches;
    struct host_watch host;
    struct ranks ranks;
};

static inline bool is_trusted(struct ucred peer) {
    return peer.uid == geteuid() || peer.uid == 0 || geteuid() == 0;
}

// While a report on a client is made, standard error leads to its reader.
struct telling {
    char *folder; // for its captures
    bool has_borrowed_stream;
};

struct telling session_begin_telling(const struct session *session, const struct client *client);
void session_end_telling(struct telling *telling);
#define TELLING(name, session, client) \
    CLEANUP(session_end_telling) struct telling name = session_begin_telling(session, client)

void session_init(struct session *session, const struct monitor_options *options, pid_t program);
void session_connect(struct session *session, int socket, pid_t pid);
// Returns the reply, or 0 for none.
uint32_t session_handle(struct session *session, struct client *client, enum message message,
                        const int descriptors[HELLO_DESCRIPTORS]);
void session_disconnect(struct session *session, struct client *client);
void session_serve_host(struct session *session);
// SIGINT or SIGTERM is on its way to the program.
void session_interrupt(struct session *session, int number);
// The program has ended with this wait status.
struct verdict session_end(struct session *session, int status);

#include "monitor/monitor.h"

#include "base/memory.h"
#include "base/text.h"
#include "capture/protocol.h"
#include "machine/kernel_log.h"
#include "monitor/checks.h"
#include "monitor/descriptors.h"
#include "monitor/session.h"
#include "monitor/xid_events.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <utlist.h>

enum {
    LOOK_FOR_GPUS_MILLISECONDS = 1000
};

struct server {
    int listener, channel, incidents;
    struct session session;
};

static void accept_clients(struct server *server) {
    for (int socket; (socket = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
        struct ucred peer = socket_peer(socket);
        if (is_trusted(peer))
            session_connect(&server->session, socket, peer.pid);
        else
            close(socket);
    }
}

// Handles all that the client has sent.
static void serve_client(struct server *server, struct client *client) {
    while (true) {
        uint32_t message = 0;
        int descriptors[HELLO_DESCRIPTORS] = {-1, -1};
        _Alignas(struct cmsghdr) char space[CMSG_SPACE(sizeof descriptors)];
        struct msghdr packet = {.msg_iov = &(struct iovec){&message, sizeof message},
                                .msg_iovlen = 1,
                                .msg_control = space,
                                .msg_controllen = sizeof space};
        ssize_t size = recvmsg(client->socket, &packet, MSG_CMSG_CLOEXEC);
        if (size < 0 && errno == EAGAIN)
            return;
        if (size <= 0) {
            session_disconnect(&server->session, client);
            return;
        }
        const struct cmsghdr *control = CMSG_FIRSTHDR(&packet);
        if (control && control->cmsg_type == SCM_RIGHTS)
            memcpy(descriptors, CMSG_DATA(control), control->cmsg_len - CMSG_LEN(0));
        uint32_t reply = session_handle(&server->session, client, message, descriptors);
        if (reply)
            send(client->socket, &reply, sizeof reply, MSG_NOSIGNAL);
    }
}

static void greet_newcomers(struct session *session) {
    struct server *server = (struct server *)((char *)session - offsetof(struct server, session));
    accept_clients(server);
    struct client *client, *following;
    DL_FOREACH_SAFE (session->clients, client, following)
        if (!client->is_recorded)
            serve_client(server, client);
}

static void serve_all(struct server *server) {
    session_serve_host(&server->session);
    accept_clients(server);
    struct client *client, *following;
    DL_FOREACH_SAFE (server->session.clients, client, following)
        serve_client(server, client);
}

// False if there was none in that time.
static bool wait_for_activity(const struct server *server, int timeout) {
    size_t count;
    struct client *client;
    DL_COUNT(server->session.clients, client, count);
    AUTO_FREE struct pollfd *watched = xcalloc(count + 3, sizeof *watched);
    watched[0] = (struct pollfd){server->listener, POLLIN};
    watched[1] = (struct pollfd){server->channel, POLLIN};
    watched[2] = (struct pollfd){server->session.host.descriptor, POLLIN};
    count = 3;
    DL_FOREACH (server->session.clients, client)
        watched[count++] = (struct pollfd){client->socket, POLLIN};
    return poll(watched, count, timeout) != 0;
}

// Not at once, so that NVML's start holds up neither the driver's nor a short program.
static void listen_for_xids(const struct server *server) {
    static enum {
        UNKNOWN,
        READABLE,
        HIDDEN
    } kernel_log;
    struct kernel_log log;
    if (kernel_log == UNKNOWN) {
        kernel_log = kernel_log_read(&log, seconds_now(), &(struct error){0}) ? READABLE : HIDDEN;
        kernel_log_deinit(&log);
    }
    const struct client *client;
    DL_FOREACH (server->session.clients, client)
        if (client->is_recorded && kernel_log == HIDDEN)
            xid_events_listen(client->evidence.recording);
}

// A signal comes as its negative number, which no wait status is.
static void serve_channel(struct server *server) {
    int status;
    ssize_t size = recv(server->channel, &status, sizeof status, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return;
    if (size == sizeof status && status < 0) {
        session_interrupt(&server->session, -status);
        return;
    }
    if (size != sizeof status) { // cuwhy was killed, and takes the program with it
        status = SIGKILL;
        usleep(200000);
    }
    serve_all(server);
    struct verdict verdict = session_end(&server->session, status);
    accept_clients(server);
    verdict.monitor_stays = server->session.clients;
    release_inherited_descriptors();
    redirect_standard_error("/dev/null");
    send(server->channel, &verdict, sizeof verdict, MSG_NOSIGNAL);
    close(server->channel);
    server->channel = -1;
}

// Goes on after the program has ended, for as long as a CUDA process that it left behind is running.
static void serve(struct server *server, const struct monitor_options *options) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "cuwhy-monitor");
    if (options->check && options->check->log) {
        dup2(options->check->log, STDERR_FILENO);
        close(options->check->log);
    }
    if (!options->writes_to_descriptor)
        release_inherited_descriptors();
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    pid_t program;
    if (recv(server->channel, &program, sizeof program, 0) != sizeof program)
        return;
    session_init(&server->session, options, program);
    server->session.greet_newcomers = greet_newcomers;
    host_watch_init(&server->session, server->incidents);
    while (server->channel >= 0 || server->session.clients) {
        if (!wait_for_activity(server, server->session.clients ? LOOK_FOR_GPUS_MILLISECONDS : -1))
            listen_for_xids(server);
        server->session.ranks.awoke_at = job_clock();
        if (server->channel >= 0) // first, since a signal tells why a process has gone
            serve_channel(server);
        if (server->channel >= 0 || server->session.clients) // else cuwhy is waiting for our end
            serve_all(server);
    }
}

static int listen_at(const char *name) {
    struct sockaddr_un address;
    socklen_t size = monitor_address(name, &address);
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 ||
        (bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, SOMAXCONN) == 0))
        return listener;
    close(listener);
    return -1;
}

bool monitor_start(struct monitor *monitor, const struct monitor_options *options, struct error *error) {
    uint64_t random = 0;
    (void)!getrandom(&random, sizeof random, GRND_NONBLOCK);
    *monitor = (struct monitor){-1};
    snprintf(monitor->address, sizeof monitor->address, "cuwhy-%d-%" PRIx64, getpid(), random);
    snprintf(monitor->incidents, sizeof monitor->incidents, "%s-host", monitor->address);
    AUTO_CLOSE int listener = listen_at(monitor->address), incidents = listen_at(monitor->incidents);
    int ends[2];
    if (listener < 0 || incidents < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return fail(error, "cannot open a socket: %m");
    monitor->pid = fork();
    if (monitor->pid == 0) {
        close(ends[0]);
        serve(&(struct server){listener, ends[1], incidents}, options);
        _exit(0);
    }
    close(ends[1]);
    monitor->channel = ends[0];
    return monitor->pid > 0 || fail(error, "cannot start a process: %m");
}

void monitor_begin(const struct monitor *monitor, pid_t program) {
    send(monitor->channel, &program, sizeof program, MSG_NOSIGNAL);
}

void monitor_interrupt(const struct monitor *monitor, int number) {
    send(monitor->channel, &(int){-number}, sizeof number, MSG_NOSIGNAL | MSG_DONTWAIT);
}

struct verdict monitor_finish(const struct monitor *monitor, int status) {
    struct verdict verdict = {0};
    send(monitor->channel, &status, sizeof status, MSG_NOSIGNAL);
    TEMP_FAILURE_RETRY(recv(monitor->channel, &verdict, sizeof verdict, 0));
    if (monitor->pid > 0 && !verdict.monitor_stays) // a container's first process may never reap it
        waitpid(monitor->pid, NULL, 0);
    return verdict;
}

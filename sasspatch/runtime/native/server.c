#include "server.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

// A server that is at work says so every second. Silence is counted in short waits, because one
// long wait would run out while the whole job is suspended.
enum { WAIT_MS = 500, SILENT_WAITS = 20, STILL_WORKING = '.' };

static bool await(int connection, short event) {
    struct pollfd watched = {.fd = connection, .events = event};
    for (int waits = 0; waits < SILENT_WAITS;) {
        int ready = poll(&watched, 1, WAIT_MS);
        if (ready > 0) return true;
        waits += !ready || errno != EINTR;
    }
    return false;
}

bool server_write(int connection, const void *data, size_t size) {
    for (const char *next = data; size;) {
        ssize_t sent = send(connection, next, size, MSG_NOSIGNAL);
        if (sent >= 0) next += sent, size -= (size_t)sent;
        else if ((errno != EAGAIN && errno != EINTR) || !await(connection, POLLOUT)) return false;
    }
    return true;
}

bool server_read(int connection, void *data, size_t size) {
    for (char *next = data; size;) {
        ssize_t got = recv(connection, next, size, 0);
        if (got > 0) next += got, size -= (size_t)got;
        else if (got && (errno == EAGAIN || errno == EINTR)) await(connection, POLLIN);
        else return false;
    }
    return true;
}

int server_read_file(int connection) {
    char byte;
    _Alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(int))];
    struct iovec data = {&byte, 1};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = rights, .msg_controllen = sizeof rights};
    ssize_t got;
    while ((got = recvmsg(connection, &message, MSG_CMSG_CLOEXEC)) < 0 && (errno == EAGAIN || errno == EINTR))
        await(connection, POLLIN);
    struct cmsghdr *header = got > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    int file = -1;
    if (header && header->cmsg_type == SCM_RIGHTS) memcpy(&file, CMSG_DATA(header), sizeof file);
    return file;
}

static bool await_answer(int connection) {
    char answer = STILL_WORKING;
    while (answer == STILL_WORKING)
        if (!await(connection, POLLIN) || recv(connection, &answer, 1, 0) != 1) return false;
    return true;
}

// The socket has a name and no file. Anyone could take that name once it is free.
static bool connect_to_own(int connection, const char *name) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strnlen(name, sizeof address.sun_path - 1);
    memcpy(address.sun_path + 1, name, length);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    for (int waits = 0; connect(connection, (struct sockaddr *)&address, size); waits++) {
        if (errno != EAGAIN || waits == SILENT_WAITS) return false;
        poll(NULL, 0, WAIT_MS);
    }
    struct ucred peer;
    size = sizeof peer;
    return !getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.uid == geteuid();
}

static int give_up(Server *server, int connection) {
    close(connection);
    if (!atomic_exchange(&server->is_gone, true)) say("%s", server->if_gone);
    return -1;
}

// Each message has a connection to itself, so no descriptor outlives a call or is shared by a fork.
int server_open(Server *server, Message message, const char *name, const char *origin, Bytes payload) {
    const char *address = setting(&server->address);
    if (!address || server->is_gone) return -1;
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connection < 0) return -1;
    uint64_t header[] = {message, strlen(name), strlen(origin), payload.size};
    bool is_sent = connect_to_own(connection, address) &&
                   server_write(connection, header, sizeof header) &&
                   server_write(connection, name, strlen(name)) &&
                   server_write(connection, origin, strlen(origin)) &&
                   server_write(connection, payload.data, payload.size);
    return is_sent ? connection : give_up(server, connection);
}

bool server_send(Server *server, Message message, const char *name, const char *origin,
                 Bytes payload) {
    int connection = server_open(server, message, name, origin, payload);
    if (connection < 0) return false;
    if ((message == ASK_TO_PATCH || message == SHOW_IMAGE) && !await_answer(connection))
        return give_up(server, connection), false;
    close(connection);
    return true;
}

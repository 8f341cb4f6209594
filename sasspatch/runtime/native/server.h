// Talking to the `sasspatch` process that started this one. ../server.py is the other end.
#pragma once
#include "process.h"

typedef enum {
    ASK_TO_PATCH,   // an image; the answer comes once the store has its entry, or never will
    TELL_FOUND,     // the account in an entry
    TELL_SWAPPED,   // the driver has taken the entry's image
    TELL_FAILED,    // why the original runs
    TELL_NOT_CODE,  // what was loaded is no cubin or fatbin
    SHOW_IMAGE,     // an image, for `profile` or `record`, which answers when it has it
    TRACE_BEGAN,    // these four are named by their process
    TRACE_LAUNCHES,
    TRACE_ENDED,
    TRACE_FAILED,
    CONSULT,        // a call of the driver; requests follow, as record/consult.c says
} Message;

typedef struct {
    Setting address;
    const char *if_gone;  // said once
    atomic_bool is_gone;
} Server;

#define WATCHER                            \
    {.address.name = "SASSPATCH_WATCHER",  \
     .if_gone = "sasspatch has ended or does not answer, so it sees no more of this program"}

// False if there is no such server, or it does not answer.
bool server_send(Server *server, Message message, const char *name, const char *origin,
                 Bytes payload);

// The same, but it gives the connection for a longer talk, or -1.
int server_open(Server *server, Message message, const char *name, const char *origin, Bytes payload);
bool server_write(int connection, const void *data, size_t size);
// It waits for as long as the other end is open.
bool server_read(int connection, void *data, size_t size);
// Likewise, for a descriptor that comes with one byte. -1 if none came.
int server_read_file(int connection);

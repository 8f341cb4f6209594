#include "consult.h"

#include <dlfcn.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "../server.h"
#include "../swap/calls.h"

enum { SCRATCH_BYTES = 4 << 20, PATIENCE_MS = 120000, NOT_FOUND = 500 };

typedef enum {
    CALL,       // the driver's function `name`, after filling the scratch and before sending it
    READ,       // `wanted` bytes of the program's memory
    READ_TEXT,  // up to a zero
    PROCEED,    // make the program's own call
    SHARE,      // map `wanted` bytes of the file that follows, unless one is mapped
    FRAGILE,    // whether the program would go wrong if the recorder stopped here
    FINISH,     // with a Verdict, and whether to fall silent
} Operation;

typedef struct {
    Word operation, given, wanted, arguments[ARGUMENTS];
    char name[64];
} Request;

static Server recorder = WATCHER;
static atomic_bool is_consulting, is_silent;
static _Alignas(64) uint8_t scratch[SCRATCH_BYTES];

__attribute__((constructor)) static void read_address(void) { setting(&recorder.address); }

int call_with(AnyCall *call, const Word arguments[ARGUMENTS]) {
#define ARGUMENT(n) arguments[n]
    return call ? call(EACH_ARGUMENT(ARGUMENT)) : NOT_FOUND;
}

AnyCall *driver_function(const char *name) {
    static _Atomic(void *) driver;
    if (!driver) driver = dlopen(DRIVER, RTLD_LAZY | RTLD_NOLOAD);
    AnyCall *found = driver ? (AnyCall *)next_dlsym()(driver, name) : NULL;
    if (!found) dlerror();
    return found;
}

bool recorder_is_listening(void) { return setting(&recorder.address) && !is_silent; }

// The thread that consults may be waiting for a kernel, which waits for this thread's launch.
void await_quiet(void) {
    for (int waited = 0; is_consulting && !is_silent; waited++) {
        poll(NULL, 0, 1);
        if (waited == PATIENCE_MS && !atomic_exchange(&is_silent, true))
            say("a launch has held this process's other threads for two minutes, so no more is recorded");
    }
}

static bool reply(int line, Word value, const void *data, size_t size) {
    return server_write(line, &value, sizeof value) && server_write(line, data, size);
}

static Word shared_memory(int line, size_t size) {
    static void *memory = MAP_FAILED;
    int file = server_read_file(line);
    if (file >= 0) {
        if (memory == MAP_FAILED) memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        close(file);
    }
    return memory == MAP_FAILED ? 0 : (Word)memory;
}

static Verdict serve(int line, AnyCall *target, const Word arguments[ARGUMENTS]) {
    Verdict verdict = {0};
    bool is_fragile = false, is_heard = true;
    for (Request request; is_heard && server_read(line, &request, sizeof request);) {
        const Word *words = request.arguments;
        const char *place = (const char *)words[0];
        switch (request.operation) {
        case CALL:
            is_heard = request.given <= SCRATCH_BYTES && request.wanted <= SCRATCH_BYTES &&
                       server_read(line, scratch, request.given) &&
                       reply(line, (Word)call_with(driver_function(request.name), words), scratch, request.wanted);
            break;
        case READ: is_heard = reply(line, request.wanted, place, request.wanted); break;
        case READ_TEXT: is_heard = reply(line, strlen(place), place, strlen(place)); break;
        case PROCEED:
            verdict = (Verdict){.was_made = true, .result = call_with(target, arguments)};
            is_heard = reply(line, (Word)verdict.result, NULL, 0);
            break;
        case SHARE: is_heard = reply(line, shared_memory(line, request.wanted), NULL, 0); break;
        case FRAGILE: is_fragile = words[0]; break;
        default:
            verdict.was_made |= words[0];
            verdict.is_dull = words[1];
            if (!words[2] && !is_fragile) return verdict;
            is_heard = false;
        }
    }
    is_silent = true;
    if (!is_fragile) return verdict;
    say("`sasspatch record` stopped in the middle of a graph, whose results would now be wrong");
    abort();
}

// Unlike its id, this changes when a process runs another program.
static Word this_process(void) {
    static Word token;
    struct timespec now;
    if (!token && !clock_gettime(CLOCK_REALTIME, &now)) token = (Word)now.tv_nsec + 1;
    return token << 32 | (Word)getpid();
}

Verdict consult(const char *call, const char *subject, AnyCall *target, const Word arguments[ARGUMENTS]) {
    do {
        await_quiet();
        if (is_silent) return (Verdict){0};
    } while (atomic_exchange(&is_consulting, true));
    Word told[2 + ARGUMENTS] = {this_process(), (Word)scratch};
    memcpy(told + 2, arguments, sizeof(Word[ARGUMENTS]));
    int line = server_open(&recorder, CONSULT, call, subject, (Bytes){(void *)told, sizeof told});
    Verdict verdict = line < 0 ? (Verdict){0} : serve(line, target, arguments);
    if (line < 0) is_silent = true;
    else close(line);
    is_consulting = false;
    return verdict;
}

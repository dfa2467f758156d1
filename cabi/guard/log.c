/* The guard's setting, and its lines on standard error. */
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "guard.h"

/* A large job could have a refusal for every pair of ports. */
enum { MOST_LINES = 256 };

static _Atomic uint32_t written[MOST_LINES];

guard_mode_t guard_mode(void)
{
    const char *value = getenv("REACHWIRE_GUARD");

    if (!value || !*value || strcmp(value, "enforce") == 0)
        return MODE_ENFORCE;
    if (strcmp(value, "off") == 0)
        return MODE_OFF;
    if (strcmp(value, "report") != 0)
        log_once("REACHWIRE_GUARD is none of enforce, report and off, so the guard only reports");
    return MODE_REPORT;
}

const char *log_verb(void) { return guard_mode() == MODE_ENFORCE ? "refused" : "would refuse"; }

uint32_t hash_bytes(uint32_t seed, const void *bytes, size_t length)
{
    uint32_t hash = seed ^ 2166136261u; /* FNV-1a */

    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 16777619u;
    return hash;
}

/* A closed pipe must not end the program, so the SIGPIPE that it causes is taken here. */
static void write_line(const char *text)
{
    const int saved_errno = errno;
    char line[2 * MESSAGE_SIZE + 128], host[64] = "";
    sigset_t pipe, before;
    int length;

    gethostname(host, sizeof host - 1);
    length = snprintf(line, sizeof line, "reachwire-guard[%s:%d]: %s\n", host, (int)getpid(), text);
    sigemptyset(&pipe);
    sigaddset(&pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe, &before);
    if (write(STDERR_FILENO, line, (size_t)length) < 0 && errno == EPIPE)
        sigtimedwait(&pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = saved_errno;
}

void log_once(const char *format, ...)
{
    char text[2 * MESSAGE_SIZE];
    va_list arguments;
    uint32_t hash;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    hash = hash_bytes(0, text, strlen(text)) | 1;
    for (size_t i = 0; i < MOST_LINES; i++) {
        uint32_t found = written[i];

        if (!found && atomic_compare_exchange_strong(&written[i], &found, hash)) {
            write_line(text);
            if (i == MOST_LINES - 1)
                write_line("that was the last line that this process logs");
            return;
        }
        if (found == hash)
            return;
    }
}

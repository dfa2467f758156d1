/* The functions that need no core, and so work in a forked child too. */
#include <stdio.h>
#include <string.h>

#include "../reachwire.h"
#include "tables.h"

#define COUNT(array) (sizeof(array) / sizeof(array)[0])

struct status {
    const char *name, *text;
};

static const struct status statuses[] = {
    [REACHWIRE_OK] = {"ok", "success"},
    [-REACHWIRE_ERR_ARGUMENT] = {"argument", "an argument is NULL or out of range, or a struct's size is not set"},
    [-REACHWIRE_ERR_HANDLE] = {"handle", "the view is not open"},
    [-REACHWIRE_ERR_SHORT_BUFFER] = {"short-buffer", "the result does not fit in the buffer"},
    [-REACHWIRE_ERR_MALFORMED] = {"malformed", "an address, snapshot or route does not parse"},
    [-REACHWIRE_ERR_SETTING] = {"setting", "UCX would not accept a setting's value"},
    [-REACHWIRE_ERR_NO_IFACE] = {"no-iface", "the view has no such interface"},
    [-REACHWIRE_ERR_UCX_INIT] = {"ucx-init", "UCX would not start on this host with these settings"},
    [-REACHWIRE_ERR_UNSUPPORTED] = {"unsupported", "this version of libreachwire, or this kind of view, cannot do that"},
    [-REACHWIRE_ERR_LIMIT] = {"limit", "too many views, settings or routes, or too long a string"},
    [-REACHWIRE_ERR_SYSTEM] = {"system", "this machine cannot be read"},
    [-REACHWIRE_ERR_FORKED] = {"forked", "the process was forked after libreachwire had started; fork earlier, or exec"},
    [-REACHWIRE_ERR_LOAD] = {"load", "libreachwire-core.so." REACHWIRE_VERSION " cannot be loaded; it belongs beside libreachwire.so.1"},
    [-REACHWIRE_ERR_ADDRESS_SPACE] = {"address-space", "libreachwire needs 2 GiB of free address space; raise ulimit -v"},
    [-REACHWIRE_ERR_FAULT] = {"fault", "a pointer led to unmapped memory"},
    [-REACHWIRE_ERR_INTERNAL] = {"internal", "a bug in libreachwire"},
};

static struct status describe(int status)
{
    if (status > 0 || status <= -(int)COUNT(statuses))
        return (struct status){"unknown", "a status that this version of libreachwire does not know"};
    return statuses[-status];
}

const char *reachwire_version(void) { return REACHWIRE_VERSION; }

const char *reachwire_status_name(int status) { return describe(status).name; }

int reachwire_status_text(int status, char *text, size_t text_size, size_t *length)
{
    size_t whole;

    if (!text && text_size)
        return REACHWIRE_ERR_ARGUMENT;
    whole = (size_t)snprintf(text, text_size, "%s", describe(status).text);
    if (length)
        *length = whole;
    return whole < text_size ? REACHWIRE_OK : REACHWIRE_ERR_SHORT_BUFFER;
}

const char *reachwire_transport_name(uint32_t transport)
{
    return transport_names[transport < COUNT(transport_names) ? transport : REACHWIRE_TRANSPORT_UNKNOWN];
}

uint32_t reachwire_transport_named(const char *name)
{
    for (uint32_t transport = 0; name && transport < COUNT(transport_names); transport++)
        if (strcmp(name, transport_names[transport]) == 0)
            return transport;
    return REACHWIRE_TRANSPORT_UNKNOWN;
}

const char *reachwire_reason_name(uint32_t reason) { return reason < COUNT(reasons) ? reasons[reason].name : "unknown"; }

const char *reachwire_reason_code(uint32_t reason) { return reason < COUNT(reasons) ? reasons[reason].code : ""; }

const char *reachwire_corruption_name(uint32_t corruption)
{
    return corruption < COUNT(corruption_names) ? corruption_names[corruption] : "unknown";
}

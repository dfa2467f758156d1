/* Each entry point checks its arguments, and makes one call into the core. */
#include <string.h>

#include "front.h"

/* A struct's size in the first release. Members that are added later go after these. */
#define END_OF(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))
#define FIRST_ADDRESS END_OF(reachwire_address_t, reserved)
#define FIRST_CONFIG END_OF(reachwire_config_t, route_count)
#define FIRST_IFACE END_OF(reachwire_iface_t, device_address)
#define FIRST_ENDPOINT END_OF(reachwire_endpoint_t, lanes)
#define FIRST_OPINION END_OF(reachwire_opinion_t, code)
#define FIRST_DAMAGE END_OF(reachwire_damage_t, unrouted)
#define FIRST_VARIANT END_OF(reachwire_variant_t, change)

/* A larger `size` was never set. */
#define MAX_STRUCT_SIZE 16384

/* Calls the core once it has started, or gives the status that says why it cannot. */
#define QUICK_CORE(message, message_size, function, ...)                                \
    __extension__({                                                                     \
        int started = front_core ? REACHWIRE_OK : front_start(message, message_size);   \
        started ? started : front_core->function(__VA_ARGS__);                          \
    })

/* The same for a call that may make garbage. Collecting it reads the core's largest tables. */
#define CORE(...) shed_after_collection(QUICK_CORE(__VA_ARGS__))

static int shed_after_collection(int status)
{
    if (front_core && front_core->has_collected())
        front_shed();
    return status;
}

/* AddressSanitizer does not see what Go touches, so it is shown each buffer, if the host has it. */
extern void __asan_loadN(void *start, long size) __attribute__((weak));

static int is_buffer(const void *start, size_t size)
{
    if (__asan_loadN && start && size)
        __asan_loadN((void *)start, (long)size);
    return start || !size;
}

static int is_array(const void *start, size_t count, size_t each)
{
    return count <= PTRDIFF_MAX / each && is_buffer(start, count * each);
}

static void show_peers(const reachwire_peer_t *peers, size_t count)
{
    for (size_t i = 0; __asan_loadN && i < count; i++) {
        is_buffer(peers[i].device_address, peers[i].device_length);
        is_buffer(peers[i].iface_address, peers[i].iface_length);
    }
}

/* Go aborts if it finds a small number in a pointer, which is how Rust passes an empty slice. */
static const void *or_null(const void *start, size_t size) { return size ? start : NULL; }

/* Empties a message, and returns it, or NULL if there is no room for one. */
static char *begin_message(char *message, size_t size)
{
    if (!message || !size)
        return NULL;
    is_buffer(message, size);
    *message = '\0';
    return message;
}

/* Gives a failure that has no message yet the text of its status. */
static int end_message(int status, char *message, size_t size)
{
    if (status && message && !*message)
        reachwire_status_text(status, message, size, NULL);
    return status;
}

static size_t size_of(const void *theirs) { return *(const uint32_t *)theirs; }

static int is_sized(const void *theirs, size_t first_size)
{
    return theirs && size_of(theirs) >= first_size && size_of(theirs) <= MAX_STRUCT_SIZE;
}

/* Copies the caller's struct into one of this build's size. A member that this build lacks must be zero. */
static int copy_in(void *ours, size_t size, const void *theirs, size_t first_size)
{
    if (!is_sized(theirs, first_size))
        return REACHWIRE_ERR_ARGUMENT;
    for (size_t i = size; i < size_of(theirs); i++)
        if (((const char *)theirs)[i])
            return REACHWIRE_ERR_UNSUPPORTED;
    memset(ours, 0, size);
    memcpy(ours, theirs, size_of(theirs) < size ? size_of(theirs) : size);
    return REACHWIRE_OK;
}

/* Fills the caller's struct, but for its size: with the result, or after a failure with zeros. */
static int copy_out(int status, void *theirs, const void *ours, size_t size)
{
    const size_t head = sizeof(uint32_t), their_size = size_of(theirs);

    memset((char *)theirs + head, 0, their_size - head);
    if (!status)
        memcpy((char *)theirs + head, (const char *)ours + head, (their_size < size ? their_size : size) - head);
    return status;
}

int reachwire_parse_address(const void *packed, size_t length, reachwire_address_t *address, char *message,
                            size_t message_size)
{
    reachwire_address_t ours = {0};
    int status = REACHWIRE_ERR_ARGUMENT;

    message = begin_message(message, message_size);
    if (is_sized(address, FIRST_ADDRESS)) {
        if (is_buffer(packed, length))
            status = CORE(message, message_size, parse_address, or_null(packed, length), length, &ours, message,
                          message_size);
        copy_out(status, address, &ours, sizeof ours);
    }
    return end_message(status, message, message_size);
}

int reachwire_pack_address(const reachwire_address_t *address, void *packed, size_t capacity, size_t *length)
{
    reachwire_address_t ours;
    int status = copy_in(&ours, sizeof ours, address, FIRST_ADDRESS);

    if (!length || !is_buffer(packed, capacity))
        return REACHWIRE_ERR_ARGUMENT;
    *length = 0;
    return status ? status : CORE(NULL, 0, pack_address, &ours, capacity ? packed : NULL, capacity, length);
}

int reachwire_validate_worker(const void *packed, size_t length, char *message, size_t message_size)
{
    int status = REACHWIRE_ERR_ARGUMENT;

    message = begin_message(message, message_size);
    if (is_buffer(packed, length))
        status = CORE(message, message_size, worker_entries, or_null(packed, length), length, NULL, 0, NULL, message,
                      message_size);
    return end_message(status, message, message_size);
}

int reachwire_validate_unsized(const void *packed, size_t *length, char *message, size_t message_size)
{
    size_t measured = 0;
    int status = REACHWIRE_ERR_ARGUMENT;

    message = begin_message(message, message_size);
    if (packed && (front_core || !(status = front_start(message, message_size))))
        status = front_validate_unsized(packed, &measured, message, message_size);
    if (length)
        *length = measured;
    return end_message(status, message, message_size);
}

int reachwire_worker_entries(const void *packed, size_t length, reachwire_entry_t *entries, size_t capacity,
                             size_t *count)
{
    if (count)
        *count = 0;
    if (!count || !is_buffer(packed, length) || !is_array(entries, capacity, sizeof *entries))
        return REACHWIRE_ERR_ARGUMENT;
    return CORE(NULL, 0, worker_entries, or_null(packed, length), length, capacity ? entries : NULL, capacity, count,
                NULL, 0);
}

static int copy_config(reachwire_config_t *ours, const reachwire_config_t *theirs)
{
    static const reachwire_route_t no_routes[1];
    int status = copy_in(ours, sizeof *ours, theirs, FIRST_CONFIG);

    if (status)
        return status;
    is_buffer(ours->snapshot, ours->snapshot_length);
    is_array(ours->routes, ours->route_count, sizeof *ours->routes);
    show_peers(&ours->own, 1);
    ours->own.device_address = or_null(ours->own.device_address, ours->own.device_length);
    ours->own.iface_address = or_null(ours->own.iface_address, ours->own.iface_length);
    if (ours->snapshot && !ours->snapshot_length)
        ours->snapshot = "";
    if (ours->routes && !ours->route_count)
        ours->routes = no_routes;
    return REACHWIRE_OK;
}

int reachwire_open(const reachwire_config_t *config, reachwire_view_t *view, char *message, size_t message_size)
{
    reachwire_config_t ours;
    int status = view ? copy_config(&ours, config) : REACHWIRE_ERR_ARGUMENT;

    message = begin_message(message, message_size);
    if (view)
        *view = 0;
    if (!status)
        status = CORE(message, message_size, open, &ours, view, message, message_size);
    return end_message(status, message, message_size);
}

int reachwire_refresh(reachwire_view_t view, const reachwire_config_t *config, char *message, size_t message_size)
{
    reachwire_config_t ours;
    int status = copy_config(&ours, config);

    message = begin_message(message, message_size);
    if (!status)
        status = CORE(message, message_size, refresh, view, &ours, message, message_size);
    return end_message(status, message, message_size);
}

int reachwire_close(reachwire_view_t view) { return CORE(NULL, 0, close, view); }

int reachwire_get_iface(reachwire_view_t view, uint32_t iface, reachwire_iface_t *info)
{
    reachwire_iface_t ours = {0};

    if (!is_sized(info, FIRST_IFACE))
        return REACHWIRE_ERR_ARGUMENT;
    return copy_out(CORE(NULL, 0, get_iface, view, iface, &ours), info, &ours, sizeof ours);
}

int reachwire_find_iface(reachwire_view_t view, uint32_t transport, const char *device, uint32_t *iface)
{
    if (!iface)
        return REACHWIRE_ERR_ARGUMENT;
    *iface = UINT32_MAX; /* so that a caller who misses the failure does not check on interface 0 */
    return CORE(NULL, 0, find_iface, view, transport, device, iface);
}

static inline int check(reachwire_view_t view, uint32_t iface, uint32_t scope, const reachwire_peer_t *peers,
                        size_t count, reachwire_verdict_t *verdicts)
{
    int status = REACHWIRE_ERR_ARGUMENT;

    if (!is_array(verdicts, count, sizeof *verdicts))
        return status;
    if (is_array(peers, count, sizeof *peers) && scope <= REACHWIRE_SCOPE_DEVICE) {
        show_peers(peers, count);
        status = QUICK_CORE(NULL, 0, check, view, iface, scope, or_null(peers, count), count, count ? verdicts : NULL);
    }
    if (status && count)
        memset(verdicts, 0, count * sizeof *verdicts);
    return status;
}

int reachwire_check(reachwire_view_t view, uint32_t iface, uint32_t scope, const reachwire_peer_t *peer,
                    reachwire_verdict_t *verdict)
{
    return check(view, iface, scope, peer, 1, verdict);
}

int reachwire_check_many(reachwire_view_t view, uint32_t iface, uint32_t scope, const reachwire_peer_t *peers,
                         size_t count, reachwire_verdict_t *verdicts)
{
    return check(view, iface, scope, peers, count, verdicts);
}

int reachwire_verdict_text(const reachwire_verdict_t *verdict, char *text, size_t text_size, size_t *length)
{
    char *room = begin_message(text, text_size);

    if (length)
        *length = 0;
    if (!verdict || !is_buffer(text, text_size))
        return REACHWIRE_ERR_ARGUMENT;
    return CORE(NULL, 0, verdict_text, verdict, room, text_size, length);
}

int reachwire_select_lanes(reachwire_view_t view, const void *packed, size_t length, uint32_t error_mode,
                           reachwire_endpoint_t *endpoint, char *message, size_t message_size)
{
    reachwire_endpoint_t ours = {0};
    int status = REACHWIRE_ERR_ARGUMENT;

    message = begin_message(message, message_size);
    if (is_sized(endpoint, FIRST_ENDPOINT)) {
        if (is_buffer(packed, length) && error_mode <= REACHWIRE_ERRORS_FAILOVER)
            status = CORE(message, message_size, select_lanes, view, or_null(packed, length), length, error_mode, &ours,
                          message, message_size);
        copy_out(status, endpoint, &ours, sizeof ours);
    }
    return end_message(status, message, message_size);
}

int reachwire_export(reachwire_view_t view, void *facts, size_t capacity, size_t *length)
{
    if (!length || !is_buffer(facts, capacity))
        return REACHWIRE_ERR_ARGUMENT;
    *length = 0;
    return CORE(NULL, 0, export_facts, view, capacity ? facts : NULL, capacity, length);
}

static int match(int is_worker, reachwire_view_t view, const void *peer, size_t length, reachwire_opinion_t *opinion,
                 reachwire_rail_t *rails, size_t capacity, char *message, size_t message_size)
{
    reachwire_opinion_t ours = {0};
    int status = REACHWIRE_ERR_ARGUMENT;

    message = begin_message(message, message_size);
    if (is_sized(opinion, FIRST_OPINION)) {
        if (is_buffer(peer, length) && is_array(rails, capacity, sizeof *rails))
            status = CORE(message, message_size, match, view, is_worker, or_null(peer, length), length, &ours,
                          capacity ? rails : NULL, capacity, message, message_size);
        copy_out(status, opinion, &ours, sizeof ours);
    }
    return end_message(status, message, message_size);
}

int reachwire_match(reachwire_view_t view, const void *facts, size_t length, reachwire_opinion_t *opinion,
                    reachwire_rail_t *rails, size_t capacity, char *message, size_t message_size)
{
    return match(0, view, facts, length, opinion, rails, capacity, message, message_size);
}

int reachwire_match_worker(reachwire_view_t view, const void *packed, size_t length, reachwire_opinion_t *opinion,
                           reachwire_rail_t *rails, size_t capacity, char *message, size_t message_size)
{
    return match(1, view, packed, length, opinion, rails, capacity, message, message_size);
}

int reachwire_check_wire(reachwire_view_t view, uint32_t transport, const char *device, const reachwire_peer_t *own,
                         const reachwire_peer_t *peer, reachwire_opinion_t *opinion, char *message, size_t message_size)
{
    reachwire_opinion_t ours = {0};
    int status = REACHWIRE_ERR_ARGUMENT;

    message = begin_message(message, message_size);
    if (is_sized(opinion, FIRST_OPINION)) {
        if (device && own && peer && is_buffer(own->device_address, own->device_length) &&
            is_buffer(peer->device_address, peer->device_length))
            status = CORE(message, message_size, check_wire, view, transport, device, own, peer, &ours, message, message_size);
        copy_out(status, opinion, &ours, sizeof ours);
    }
    return end_message(status, message, message_size);
}

int reachwire_corrupt(const reachwire_damage_t *damage, uint32_t number, reachwire_variant_t *variant, void *packed,
                      size_t capacity, size_t *length, char *message, size_t message_size)
{
    reachwire_damage_t in;
    reachwire_variant_t ours = {0};
    int status = copy_in(&in, sizeof in, damage, FIRST_DAMAGE);

    message = begin_message(message, message_size);
    if (length)
        *length = 0;
    if (!is_sized(variant, FIRST_VARIANT))
        return end_message(REACHWIRE_ERR_ARGUMENT, message, message_size);
    if (!status && !(length && is_buffer(packed, capacity) && is_buffer(in.healthy, in.healthy_length) &&
                     is_buffer(in.local, in.local_length) && in.is_worker <= 1))
        status = REACHWIRE_ERR_ARGUMENT;
    if (!status) {
        in.healthy = or_null(in.healthy, in.healthy_length);
        in.local = or_null(in.local, in.local_length);
        status = CORE(message, message_size, corrupt, &in, number, &ours, capacity ? packed : NULL, capacity, length,
                      message, message_size);
    }
    return end_message(copy_out(status, variant, &ours, sizeof ours), message, message_size);
}

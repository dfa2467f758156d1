/*
 * libreachwire: can this process reach that peer over RDMA, on which ports, and if not, why?
 *
 * Verdicts and lanes are UCX's own, quirks included. An opinion also says whether the wire will
 * carry the data. Both are worked out from facts: the library sends no packet and does not need
 * UCX. C99 or C++11. SPDX-License-Identifier: Apache-2.0
 *
 * Calls
 *  - A function that returns int returns REACHWIRE_OK or a negative status. "Unreachable" is
 *    an answer, not a failure. A call that fails leaves its answer REACHWIRE_UNKNOWN.
 *  - The caller owns all memory, and the library keeps no pointer after it returns.
 *  - Bytes travel as a pointer and a length. The pointer may be NULL if the length is 0.
 *  - `message` may be NULL. Otherwise it receives one line, cut to fit and always terminated:
 *    the cause of a failure, or after a success any remarks. It is empty if there is neither.
 *  - A struct that begins with `size` may grow. Zero it, and set `size` to its sizeof, whether
 *    the library reads it or fills it. Zero is every member's default. Other structs never change.
 *  - Numbers are never reused, and new ones are appended.
 *
 * The host process
 *  - Every function may be called from any thread. None is async-signal-safe.
 *  - The first call that returns a status starts a Go runtime, except reachwire_status_text.
 *    It needs 2 GiB of free address space, and its threads block the signals that a host handles.
 *  - A child that is forked after that call gets REACHWIRE_ERR_FORKED.
 *  - A signal handler that can run on a calling thread needs SA_ONSTACK. If its frames exceed
 *    32 KiB, the thread must set a larger sigaltstack before its first call.
 *  - The runtime takes SIGURG for itself.
 */
#ifndef REACHWIRE_H
#define REACHWIRE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Version and status ---- */

#define REACHWIRE_VERSION "0.2.0"

/* The version of the library that is running, in the form of REACHWIRE_VERSION. */
const char *reachwire_version(void);

enum reachwire_status {
    REACHWIRE_OK = 0,
    REACHWIRE_ERR_ARGUMENT = -1,      /* a NULL, an unset `size`, or a value out of range */
    REACHWIRE_ERR_HANDLE = -2,        /* the view is not open */
    REACHWIRE_ERR_SHORT_BUFFER = -3,  /* the result does not fit */
    REACHWIRE_ERR_MALFORMED = -4,     /* an address, snapshot or route does not parse */
    REACHWIRE_ERR_SETTING = -5,       /* UCX would not accept a setting's value */
    REACHWIRE_ERR_NO_IFACE = -6,      /* the view has no such interface */
    REACHWIRE_ERR_UCX_INIT = -7,      /* UCX would not start on this host with these settings */
    REACHWIRE_ERR_UNSUPPORTED = -8,   /* a member from a newer header is set, or the view cannot do that */
    REACHWIRE_ERR_LIMIT = -9,         /* too many views, settings or routes, or too long a string */
    REACHWIRE_ERR_SYSTEM = -10,       /* this machine cannot be read */
    REACHWIRE_ERR_FORKED = -11,       /* the process was forked after the library had started */
    REACHWIRE_ERR_LOAD = -12,         /* libreachwire-core is not beside libreachwire.so.1 */
    REACHWIRE_ERR_ADDRESS_SPACE = -13, /* ulimit -v leaves too little room to start */
    REACHWIRE_ERR_FAULT = -14,        /* a pointer led to unmapped memory */
    REACHWIRE_ERR_INTERNAL = -15      /* a bug in the library, which stays usable */
};

/* Room for the text of any status or verdict. A message can be longer. */
#define REACHWIRE_TEXT_SIZE 256

/* The status's name, such as "short-buffer". Like every string that is returned, it is static and not NULL. */
const char *reachwire_status_name(int status);

/*
 * Writes what the status means. Text that does not fit is cut and terminated, and gives
 * REACHWIRE_ERR_SHORT_BUFFER. Unless it is NULL, `length` receives the whole text's strlen.
 */
int reachwire_status_text(int status, char *text, size_t text_size, size_t *length);

/* ---- Transports ---- */

enum reachwire_transport {
    REACHWIRE_TRANSPORT_UNKNOWN = 0,
    REACHWIRE_TRANSPORT_SELF = 1,
    REACHWIRE_TRANSPORT_TCP = 2,
    REACHWIRE_TRANSPORT_SYSV = 3,
    REACHWIRE_TRANSPORT_POSIX = 4,
    REACHWIRE_TRANSPORT_XPMEM = 5,
    REACHWIRE_TRANSPORT_CMA = 6,
    REACHWIRE_TRANSPORT_KNEM = 7,
    REACHWIRE_TRANSPORT_RC_VERBS = 8,
    REACHWIRE_TRANSPORT_UD_VERBS = 9,
    REACHWIRE_TRANSPORT_RC_MLX5 = 10,
    REACHWIRE_TRANSPORT_UD_MLX5 = 11,
    REACHWIRE_TRANSPORT_DC_MLX5 = 12,
    REACHWIRE_TRANSPORT_GGA_MLX5 = 13,
    REACHWIRE_TRANSPORT_SRD = 14,
    REACHWIRE_TRANSPORT_RC_GDA = 15,
    REACHWIRE_TRANSPORT_CUDA_COPY = 16,
    REACHWIRE_TRANSPORT_CUDA_IPC = 17,
    REACHWIRE_TRANSPORT_GDR_COPY = 18,
    REACHWIRE_TRANSPORT_ROCM_COPY = 19,
    REACHWIRE_TRANSPORT_ROCM_IPC = 20,
    REACHWIRE_TRANSPORT_ROCM_GDR = 21,
    REACHWIRE_TRANSPORT_ZE_COPY = 22,
    REACHWIRE_TRANSPORT_GAUDI_GDR = 23,
    REACHWIRE_TRANSPORT_UGNI_SMSG = 24,
    REACHWIRE_TRANSPORT_UGNI_UDT = 25,
    REACHWIRE_TRANSPORT_UGNI_RDMA = 26
};

/* UCX's name for a transport, such as "rc_mlx5", or "unknown". */
const char *reachwire_transport_name(uint32_t transport);

/* The transport that UCX calls `name`, or REACHWIRE_TRANSPORT_UNKNOWN. */
uint32_t reachwire_transport_named(const char *name);

/* ---- Device addresses of InfiniBand and RoCE ports ---- */

#define REACHWIRE_MAX_DEVICE_ADDRESS 25

enum reachwire_link_layer { REACHWIRE_INFINIBAND = 0, REACHWIRE_ETHERNET = 1, REACHWIRE_EFA = 2 /* of a port only */ };

enum reachwire_roce_version {
    REACHWIRE_ROCE_V1 = 0,
    REACHWIRE_ROCE_V1_5 = 1,
    REACHWIRE_ROCE_V2 = 2,
    REACHWIRE_ROCE_ANY = 3
};

/* The optional parts of a packed address. The first three are InfiniBand's. */
enum reachwire_address_part {
    REACHWIRE_HAS_INTERFACE_ID = 1,
    REACHWIRE_HAS_SUBNET16 = 2,
    REACHWIRE_HAS_SUBNET64 = 4,
    REACHWIRE_HAS_PATH_MTU = 8,
    REACHWIRE_HAS_GID_INDEX = 16,
    REACHWIRE_HAS_PKEY = 32
};

typedef struct reachwire_address {
    uint32_t size;
    uint32_t parts;       /* REACHWIRE_HAS_*. Packing adds the parts that the values need. */
    uint8_t gid[16];      /* as in union ibv_gid. On InfiniBand a zero prefix packs as fe80::. */
    uint16_t lid;         /* InfiniBand only */
    uint16_t flid;        /* read from the GID's prefix; packing ignores it */
    uint16_t pkey;        /* 0xffff if the address has none; 0 packs as that too */
    uint8_t link_layer;   /* REACHWIRE_INFINIBAND or REACHWIRE_ETHERNET */
    uint8_t roce_version; /* REACHWIRE_ROCE_*, Ethernet only */
    uint8_t ip_version;   /* 4 or 6, Ethernet only; 0 packs as the GID's own */
    uint8_t path_mtu;     /* enum ibv_mtu; 0 if the address has none, as at 4096 bytes */
    uint8_t gid_index;
    uint8_t reserved;
} reachwire_address_t;

/* Reads what uct_iface_get_device_address wrote. Like UCX, it ignores bytes after the last part. */
int reachwire_parse_address(const void *packed, size_t length, reachwire_address_t *address,
                            char *message, size_t message_size);

/* Packs an address. `length` receives its size, also with REACHWIRE_ERR_SHORT_BUFFER. */
int reachwire_pack_address(const reachwire_address_t *address, void *packed, size_t capacity, size_t *length);

/* ---- Worker addresses ---- */

#define REACHWIRE_MAX_ENTRIES 128

/* One interface of a peer: its uct_device_addr_t and uct_iface_addr_t. */
typedef struct reachwire_peer {
    const void *device_address;
    size_t device_length;
    const void *iface_address; /* optional for tcp and for the IB family, but for gga_mlx5 */
    size_t iface_length;
} reachwire_peer_t;

/* One transport on one device, in a worker address. */
typedef struct reachwire_entry {
    uint32_t transport;
    uint32_t md_index;
    reachwire_peer_t peer; /* points into the worker address */
} reachwire_entry_t;

/*
 * Checks that `length` bytes hold a whole address from ucp_worker_get_address, with no part too
 * short for its transport and no value on which ucp_ep_create would crash. If not, it returns
 * REACHWIRE_ERR_MALFORMED. It cannot read an address that was packed with UCX_UNIFIED_MODE=y.
 */
int reachwire_validate_worker(const void *packed, size_t length, char *message, size_t message_size);

/*
 * The same for a caller that, like ucp_ep_create, is given no length. An address that runs into memory
 * which cannot be read is malformed. Unless it is NULL, `length` receives the address's size. A truncated
 * address can pass if the bytes behind it happen to complete it, so give a length where there is one.
 */
int reachwire_validate_unsized(const void *packed, size_t *length, char *message, size_t message_size);

/* Validates a worker address and lists its entries. `count` is set also with REACHWIRE_ERR_SHORT_BUFFER. */
int reachwire_worker_entries(const void *packed, size_t length, reachwire_entry_t *entries, size_t capacity,
                             size_t *count);

/* ---- Views: the local side ---- */

/* A handle, which is never 0 and never reused. */
typedef uint64_t reachwire_view_t;

enum reachwire_source {
    REACHWIRE_FROM_MACHINE = 0,  /* the interfaces that UCX would open in this process */
    REACHWIRE_FROM_SNAPSHOT = 1, /* the same, on the host of `reachwire snapshot` */
    REACHWIRE_FROM_FIELDS = 2    /* one interface that the caller describes; it has number 0 */
};

/* The program that moves the data. */
enum reachwire_stack {
    REACHWIRE_STACK_UCX = 0,
    /* One that chooses its own ports. Its view has an rc_verbs interface for each usable port, and no verdicts or lanes. */
    REACHWIRE_STACK_VERBS = 1
};

/* Where the job's buffers are. With GPU memory a yes means that it goes directly, as in `check --memory gpu`. */
enum {
    REACHWIRE_MEMORY_HOST = 0,
    REACHWIRE_MEMORY_GPU = 1
};

/* The rule for rc_gda. */
enum reachwire_gda_policy {
    REACHWIRE_GDA_RELAXED = 0,   /* the IB checks, where any specific route on the adapter will do */
    REACHWIRE_GDA_IB = 1,        /* the IB checks, where the adapter must have the best route */
    REACHWIRE_GDA_ALWAYS = 2,    /* every peer is reachable */
    REACHWIRE_GDA_BY_VERSION = 3 /* whichever of these the UCX release has */
};

/* What the application asks of ucp_init. */
enum reachwire_feature {
    REACHWIRE_FEATURE_TAG = 1,
    REACHWIRE_FEATURE_AM = 2,
    REACHWIRE_FEATURE_RMA = 4,
    REACHWIRE_FEATURE_AMO = 8,
    REACHWIRE_FEATURE_STREAM = 16,
    REACHWIRE_FEATURE_WAKEUP = 32,
    REACHWIRE_FEATURE_DEVICE = 64
};

/* A line of `ip route show table all`. UCX ignores gateways and metrics, and multipath routes. */
typedef struct reachwire_route {
    const char *destination; /* "10.1.0.0/16", "10.1.0.7", "0.0.0.0/0", "::/0" */
    const char *netdev;
    uint32_t is_local;       /* 1 for the type "local" */
    uint32_t reserved;
} reachwire_route_t;

typedef struct reachwire_config {
    uint32_t size;
    uint32_t source;         /* REACHWIRE_FROM_*. The members for the other sources must be zero. */
    uint32_t gda_policy;     /* REACHWIRE_GDA_* */
    uint32_t features;       /* REACHWIRE_FEATURE_* bits; 0 is tag */
    const char *ucx_version; /* "1.20.1" or "next"; NULL is the host's own, else 1.22.0 */
    /*
     * "UCX_NAME=VALUE" strings, ended by NULL, laid over those of ucx.conf and of a snapshot.
     * CUDA_VISIBLE_DEVICES counts too.
     * The library never reads the environment: pass `environ` to have it count.
     */
    char *const *settings;

    /* REACHWIRE_FROM_SNAPSHOT */
    const char *snapshot;
    size_t snapshot_length;

    /* REACHWIRE_FROM_FIELDS */
    uint32_t transport;              /* REACHWIRE_TRANSPORT_* */
    uint32_t prefix_length;          /* of the netdev's address, for RoCE's mode local_subnet; 0 is unknown */
    reachwire_peer_t own;            /* what the interface itself publishes */
    const char *netdev;              /* of a tcp interface or a RoCE GID; NULL is unknown */
    const reachwire_route_t *routes; /* all of the host's; NULL is unknown */
    size_t route_count;

    uint32_t stack; /* REACHWIRE_STACK_*, for a machine or a snapshot */
    uint32_t memory; /* REACHWIRE_MEMORY_*: what reachwire_match asks about */
    /* The machine's numbers of the GPUs with a context, the current one first: "3,0" or "none". NULL is all. */
    const char *gpus;
} reachwire_config_t;

/* Opens a view. After a success, `message` names ignored settings, facts that could not be read, and assumptions. */
int reachwire_open(const reachwire_config_t *config, reachwire_view_t *view, char *message, size_t message_size);

/*
 * Replaces a view's facts with those of `config`. Calls on other threads do not wait, and each
 * sees the old facts or the new. An interface keeps its number. After a failure the old facts
 * stay, except after REACHWIRE_ERR_UCX_INIT, which leaves the view without interfaces.
 */
int reachwire_refresh(reachwire_view_t view, const reachwire_config_t *config, char *message, size_t message_size);

/* Closes a view. Calls that are under way finish, and later ones get REACHWIRE_ERR_HANDLE. */
int reachwire_close(reachwire_view_t view);

/* What a port is for. */
enum reachwire_port_role {
    REACHWIRE_PORT_UNKNOWN = 0,
    REACHWIRE_PORT_COMPUTE = 1,
    REACHWIRE_PORT_STORAGE = 2,
    REACHWIRE_PORT_MANAGEMENT = 3,
    REACHWIRE_PORT_INTERNAL = 4, /* it leads nowhere outside the machine */
    REACHWIRE_PORT_UNUSED = 5
};

#define REACHWIRE_MAX_NEAR_GPUS 8

/* An RDMA port with one of its GIDs and P_Keys. What the facts do not show is -1 if signed, and otherwise zero. */
typedef struct reachwire_port {
    char adapter[64];     /* as ibv_get_device_name gives it: "mlx5_0" */
    char netdev[16];      /* of a RoCE GID, or of IPoIB */
    uint8_t gid[16];
    uint32_t number;      /* from 1 */
    int32_t gid_index;
    int32_t pkey_index;
    uint16_t pkey;
    uint16_t lid;
    uint8_t link_layer;   /* REACHWIRE_INFINIBAND, REACHWIRE_ETHERNET or REACHWIRE_EFA */
    uint8_t roce_version; /* REACHWIRE_ROCE_*, Ethernet only */
    uint8_t mtu;          /* the active one, as enum ibv_mtu */
    uint8_t role;         /* REACHWIRE_PORT_* */
    uint32_t megabits;    /* a second */
    int32_t numa_node;
    uint32_t gpu_count;
    char gpus[REACHWIRE_MAX_NEAR_GPUS][16]; /* PCI addresses of those on its PCI switch, or else on its NUMA node */
} reachwire_port_t;

/* One transport on one local device. */
typedef struct reachwire_iface {
    uint32_t size;
    uint32_t transport;
    uint32_t is_gone;           /* 1 if the last refresh did not find it */
    uint32_t device_length;
    char device[64];            /* as UCX names it: "mlx5_0:1", "eth0", "memory"; from fields, the netdev */
    uint8_t device_address[64]; /* what it would publish */
    reachwire_port_t port;      /* all zeros unless it is an RDMA port of a machine or a snapshot */
} reachwire_iface_t;

/* Describes an interface. Numbers run from 0, and the first past the end gives REACHWIRE_ERR_NO_IFACE. */
int reachwire_get_iface(reachwire_view_t view, uint32_t iface, reachwire_iface_t *info);

/* Finds the number of a transport on a device. With a NULL device it takes the first. */
int reachwire_find_iface(reachwire_view_t view, uint32_t transport, const char *device, uint32_t *iface);

/* ---- Verdicts ---- */

/* Compare an answer with REACHWIRE_YES: REACHWIRE_NO is not zero. */
enum reachwire_answer {
    REACHWIRE_UNKNOWN = 0, /* the facts cannot decide */
    REACHWIRE_YES = 1,
    REACHWIRE_NO = 2
};

enum reachwire_scope {
    REACHWIRE_SCOPE_NETWORK = 0, /* can the peer be reached at all? */
    REACHWIRE_SCOPE_DEVICE = 1   /* and is it on this interface's own device? */
};

/* The rule that decided. docs/c-api.md says what each means. */
enum reachwire_reason {
    REACHWIRE_REASON_NOT_CHECKED = 0,
    REACHWIRE_REASON_OK = 1,
    REACHWIRE_REASON_ADDRESS_UNKNOWN = 2,
    REACHWIRE_REASON_ROUTES_UNKNOWN = 3,
    REACHWIRE_REASON_PREFIX_UNKNOWN = 4,
    REACHWIRE_REASON_TRANSPORT_MISMATCH = 5,
    REACHWIRE_REASON_DEVICE_ADDRESS_TOO_SHORT = 6,
    REACHWIRE_REASON_IFACE_ADDRESS_TOO_SHORT = 7,
    REACHWIRE_REASON_OTHER_DEVICE = 8,
    REACHWIRE_REASON_TAG_MATCHING_MISMATCH = 9,
    REACHWIRE_REASON_DC_VERSION_MISMATCH = 10,
    REACHWIRE_REASON_OTHER_ADAPTER = 11,
    REACHWIRE_REASON_INVALID_FLAGS = 12,
    REACHWIRE_REASON_PKEY_MISMATCH = 13,
    REACHWIRE_REASON_PKEY_BOTH_LIMITED = 14,
    REACHWIRE_REASON_LINK_LAYER_MISMATCH = 15,
    REACHWIRE_REASON_SUBNET_MISMATCH = 16,
    REACHWIRE_REASON_FLID_DISABLED = 17,
    REACHWIRE_REASON_ROCE_VERSION_MISMATCH = 18,
    REACHWIRE_REASON_ADDRESS_FAMILY_MISMATCH = 19,
    REACHWIRE_REASON_IP_SUBNET_MISMATCH = 20,
    REACHWIRE_REASON_NO_NETDEV = 21,
    REACHWIRE_REASON_NO_ROUTE = 22,
    REACHWIRE_REASON_BETTER_ROUTE_ELSEWHERE = 23,
    REACHWIRE_REASON_DEFAULT_ROUTE_IGNORED = 24,
    REACHWIRE_REASON_LOOPBACK_MISMATCH = 25,
    REACHWIRE_REASON_LOOPBACK_UNROUTED = 26,
    REACHWIRE_REASON_DIFFERENT_HOST = 27,
    REACHWIRE_REASON_NAMESPACE_MISMATCH = 28,
    REACHWIRE_REASON_PID_NAMESPACE_MISMATCH = 29,
    REACHWIRE_REASON_NAMESPACE_FORMAT = 30,
    REACHWIRE_REASON_OTHER_IFACE = 31,
    REACHWIRE_REASON_SAME_PROCESS = 32,
    REACHWIRE_REASON_NEVER_CONNECTS = 33,
    REACHWIRE_REASON_REFUSED = 34
};

/* A verdict is a plain value, which outlives its view. */
typedef struct reachwire_verdict {
    uint16_t answer; /* REACHWIRE_YES, REACHWIRE_NO or REACHWIRE_UNKNOWN */
    uint16_t reason; /* REACHWIRE_REASON_* */
    uint32_t detail;
    /* The values that differ: a number in [1], or the high and low halves of a GID or IPv6-mapped address. */
    uint64_t local[2];
    uint64_t remote[2];
} reachwire_verdict_t;

/*
 * What uct_iface_is_reachable_v2 would say of a peer of the interface's own transport.
 * An address that is too short is a "no" with its reason.
 */
int reachwire_check(reachwire_view_t view, uint32_t iface, uint32_t scope, const reachwire_peer_t *peer,
                    reachwire_verdict_t *verdict);

/* The same for `count` peers, at a fraction of the cost for each. */
int reachwire_check_many(reachwire_view_t view, uint32_t iface, uint32_t scope, const reachwire_peer_t *peers,
                         size_t count, reachwire_verdict_t *verdicts);

/* Writes "reachable", or the answer and why, with the values that differ. See reachwire_status_text. */
int reachwire_verdict_text(const reachwire_verdict_t *verdict, char *text, size_t text_size, size_t *length);

/* The reason's stable name, such as "pkey-mismatch", or "unknown". */
const char *reachwire_reason_name(uint32_t reason);

/* The finding code under which `reachwire explain CODE` gives the cause and the fix, or "". */
const char *reachwire_reason_code(uint32_t reason);

/* ---- Lanes ---- */

#define REACHWIRE_MAX_LANES 64

/* As ucp_ep_params_t.err_mode. */
enum reachwire_error_mode { REACHWIRE_ERRORS_NONE = 0, REACHWIRE_ERRORS_PEER = 1, REACHWIRE_ERRORS_FAILOVER = 2 };

enum reachwire_role {
    REACHWIRE_ROLE_AM = 1,
    REACHWIRE_ROLE_AM_BW = 2,
    REACHWIRE_ROLE_RMA = 4,
    REACHWIRE_ROLE_RMA_BW = 8,
    REACHWIRE_ROLE_RKEY_PTR = 16,
    REACHWIRE_ROLE_AMO = 32,
    REACHWIRE_ROLE_TAG = 64,
    REACHWIRE_ROLE_KEEPALIVE = 128,
    REACHWIRE_ROLE_DEVICE = 256,
    REACHWIRE_ROLE_WIREUP = 512
};

typedef struct reachwire_lane {
    uint32_t iface;        /* for reachwire_get_iface */
    uint32_t transport;
    uint32_t remote_entry; /* an index into reachwire_worker_entries */
    uint32_t path;         /* tells apart the lanes of one device */
    uint32_t roles;        /* REACHWIRE_ROLE_* bits */
    uint32_t reserved;
    double bandwidth;      /* bytes a second, which the paths of a device share */
} reachwire_lane_t;

typedef struct reachwire_endpoint {
    uint32_t size;
    uint32_t answer;     /* REACHWIRE_UNKNOWN if missing facts could change the lanes */
    uint32_t lane_count;
    uint32_t reserved;
    reachwire_lane_t lanes[REACHWIRE_MAX_LANES]; /* in UCX's order */
} reachwire_endpoint_t;

/*
 * The lanes that ucp_ep_create would choose towards another worker's address, which is validated
 * first. Unless the answer is yes, `message` says why. A view from fields has no lanes.
 */
int reachwire_select_lanes(reachwire_view_t view, const void *packed, size_t length, uint32_t error_mode,
                           reachwire_endpoint_t *endpoint, char *message, size_t message_size);

/* ---- Opinions: will the wire carry the data? ---- */

typedef struct reachwire_opinion {
    uint32_t size;
    uint32_t answer;     /* REACHWIRE_YES, REACHWIRE_NO or REACHWIRE_UNKNOWN */
    uint32_t rail_count; /* how many rails were written; 0 unless the answer is yes */
    char code[52];       /* unless it is yes, the finding code for `reachwire explain CODE` */
} reachwire_opinion_t;

/* Two ports that can carry data, with what ibv_modify_qp needs. */
typedef struct reachwire_rail {
    reachwire_port_t local, remote;
    uint16_t dlid;     /* for ibv_ah_attr, on InfiniBand */
    uint8_t is_global; /* likewise: 1 if packets need the GIDs */
    uint8_t path_mtu;  /* enum ibv_mtu: the smaller of the two */
} reachwire_rail_t;

/*
 * Writes the view's facts for its peers: a few hundred bytes for each port, with the host's name,
 * addresses, routes and UCX settings. `length` receives their size, also with REACHWIRE_ERR_SHORT_BUFFER.
 */
int reachwire_export(reachwire_view_t view, void *facts, size_t capacity, size_t *length);

/*
 * Answers as `reachwire check` does, or for REACHWIRE_STACK_VERBS as `check --wire-only`, about the peer that
 * exported `facts`. Bytes after their end are ignored. `message` gets the findings with their fixes.
 * `rails` gets the best `capacity` rails, best first. For verbs no port is in two, and the peer gets the
 * same rails in the same order. For UCX they are the ports of its lanes, so a yes over tcp or shared memory has none.
 */
int reachwire_match(reachwire_view_t view, const void *facts, size_t length, reachwire_opinion_t *opinion,
                    reachwire_rail_t *rails, size_t capacity, char *message, size_t message_size);

/*
 * The same from a worker address, for UCX. A yes says only that nothing here stops the data:
 * the peer's VLANs and routes are not in an address. A rail's remote port has only what is.
 */
int reachwire_match_worker(reachwire_view_t view, const void *packed, size_t length, reachwire_opinion_t *opinion,
                           reachwire_rail_t *rails, size_t capacity, char *message, size_t message_size);

/*
 * The wire's opinion alone on two device addresses of an RDMA transport or tcp, as far as this side can know it.
 * `own` is that of an open interface, on the device that UCX calls `device`. A no is certain; UCX may refuse a yes.
 */
int reachwire_check_wire(reachwire_view_t view, uint32_t transport, const char *device, const reachwire_peer_t *own,
                         const reachwire_peer_t *peer, reachwire_opinion_t *opinion, char *message, size_t message_size);

/* ---- Corruptions, to test a predicate of one's own ---- */

/* docs/fuzzing.md says what each does. */
enum reachwire_corruption {
    REACHWIRE_CORRUPTION_NONE = 0,
    REACHWIRE_CORRUPTION_TRUNCATE = 1,
    REACHWIRE_CORRUPTION_FLAG_BIT = 2,
    REACHWIRE_CORRUPTION_LINK_LAYER = 3,
    REACHWIRE_CORRUPTION_PKEY_PARTITION = 4,
    REACHWIRE_CORRUPTION_PKEY_MEMBERSHIP = 5,
    REACHWIRE_CORRUPTION_SUBNET = 6,
    REACHWIRE_CORRUPTION_FLID = 7,
    REACHWIRE_CORRUPTION_ROCE_VERSION = 8,
    REACHWIRE_CORRUPTION_ADDRESS_FAMILY = 9,
    REACHWIRE_CORRUPTION_ROUTE = 10,
    REACHWIRE_CORRUPTION_GID = 11,
    REACHWIRE_CORRUPTION_LID = 12,
    REACHWIRE_CORRUPTION_MTU = 13,
    REACHWIRE_CORRUPTION_ENCODING = 14,
    REACHWIRE_CORRUPTION_LENGTH = 15,
    REACHWIRE_CORRUPTION_COUNT = 16,
    REACHWIRE_CORRUPTION_TRANSPORT_CHECKSUM = 17,
    REACHWIRE_CORRUPTION_ATTRIBUTE = 18,
    REACHWIRE_CORRUPTION_BIT_FLIP = 19,
    REACHWIRE_CORRUPTION_SPLICE = 20,
    REACHWIRE_CORRUPTION_RANDOM_BYTES = 21
};

/* What must follow from a variant. */
enum reachwire_outcome {
    REACHWIRE_OUTCOME_UNDETECTABLE = 0, /* it could be another sound port's: either verdict is right */
    REACHWIRE_OUTCOME_MALFORMED = 1,    /* it cannot be read, and must not be accepted */
    REACHWIRE_OUTCOME_REFUSED = 2,      /* it can be read, and must be refused */
    REACHWIRE_OUTCOME_HARMLESS = 3,     /* it means the same, and must be accepted */
    REACHWIRE_OUTCOME_PARTIAL = 4       /* some of a worker's entries must get no lane */
};

/* The check that must refuse it. */
enum reachwire_rule {
    REACHWIRE_RULE_NONE = 0,
    REACHWIRE_RULE_LINK_LAYER = 1,
    REACHWIRE_RULE_SUBNET = 2,
    REACHWIRE_RULE_P_KEY = 3,
    REACHWIRE_RULE_ROUTE = 4,
    REACHWIRE_RULE_TRANSPORT = 5
};

typedef struct reachwire_damage {
    uint32_t size;
    uint32_t is_worker;    /* 1 if `healthy` is a worker address, 0 if an IB or RoCE device address */
    uint64_t seed;         /* picks the random variants */
    uint64_t skip;         /* 1 << REACHWIRE_CORRUPTION_* for each that is left out */
    const void *healthy;   /* an address that the judging side reaches */
    size_t healthy_length;
    const void *local;     /* the judging port's device address; NULL is like the peer, and a full member */
    size_t local_length;
    const char *unrouted;  /* an IP address to which that port has no route; NULL is 192.0.2.1 or 2001:db8::1 */
} reachwire_damage_t;

typedef struct reachwire_variant {
    uint32_t size;
    uint32_t corruption;  /* REACHWIRE_CORRUPTION_* */
    uint32_t outcome;     /* REACHWIRE_OUTCOME_* */
    uint32_t rule;        /* REACHWIRE_RULE_*, if the outcome is "refused" */
    uint64_t systematic;  /* how many variants come before the random ones */
    uint64_t unusable[2]; /* if the outcome is "partial", bit N % 64 of [N / 64] for each entry N that must get no lane */
    char change[REACHWIRE_TEXT_SIZE]; /* what differs from the healthy address */
} reachwire_variant_t;

/*
 * Writes the damaged address with that number. The systematic variants come first, and random
 * ones follow without end. `length` receives its size, also with REACHWIRE_ERR_SHORT_BUFFER.
 */
int reachwire_corrupt(const reachwire_damage_t *damage, uint32_t number, reachwire_variant_t *variant, void *packed,
                      size_t capacity, size_t *length, char *message, size_t message_size);

/* The corruption's stable name, such as "pkey-partition", or "unknown". */
const char *reachwire_corruption_name(uint32_t corruption);

#ifdef __cplusplus
}
#endif

#endif

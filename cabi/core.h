/* The private contract between the C front and the Go core. Both come from one build. */
#ifndef REACHWIRE_CORE_H
#define REACHWIRE_CORE_H

#include "reachwire.h"

/* cgo can export a pointer to const only through a typedef. */
typedef const char const_char;
typedef const uint8_t const_byte;
typedef const reachwire_peer_t const_peer;
typedef const reachwire_verdict_t const_verdict;

/* The front has checked the pointers, and has given each struct the size that this build knows. */
struct reachwire_core {
    /* Plain C: 0 if the runtime was started by a process from which this one was forked. */
    int (*is_alive)(void);
    /* 1 if garbage has been collected since it was last asked. */
    int (*has_collected)(void);
    int (*parse_address)(const_byte *, size_t, reachwire_address_t *, char *, size_t);
    int (*pack_address)(reachwire_address_t *, uint8_t *, size_t, size_t *);
    int (*worker_entries)(const_byte *, size_t, reachwire_entry_t *, size_t, size_t *, char *, size_t);
    /* REACHWIRE_ERR_SHORT_BUFFER says that the address goes on after the bytes. */
    int (*measure_worker)(const_byte *, size_t, size_t *, char *, size_t);
    int (*open)(reachwire_config_t *, reachwire_view_t *, char *, size_t);
    int (*refresh)(reachwire_view_t, reachwire_config_t *, char *, size_t);
    int (*close)(reachwire_view_t);
    int (*get_iface)(reachwire_view_t, uint32_t, reachwire_iface_t *);
    int (*find_iface)(reachwire_view_t, uint32_t, const_char *, uint32_t *);
    int (*check)(reachwire_view_t, uint32_t, uint32_t, const_peer *, size_t, reachwire_verdict_t *);
    int (*verdict_text)(const_verdict *, char *, size_t, size_t *);
    int (*select_lanes)(reachwire_view_t, const_byte *, size_t, uint32_t, reachwire_endpoint_t *, char *, size_t);
    int (*export_facts)(reachwire_view_t, uint8_t *, size_t, size_t *);
    int (*match)(reachwire_view_t, int is_worker, const_byte *, size_t, reachwire_opinion_t *, reachwire_rail_t *, size_t, char *, size_t);
    int (*check_wire)(reachwire_view_t, uint32_t, const_char *, const_peer *, const_peer *, reachwire_opinion_t *, char *, size_t);
    int (*corrupt)(reachwire_damage_t *, uint32_t, reachwire_variant_t *, uint8_t *, size_t, size_t *, char *, size_t);
};

extern const struct reachwire_core reachwire_core;

#endif

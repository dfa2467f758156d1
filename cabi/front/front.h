/* What the files of the front share. */
#ifndef REACHWIRE_FRONT_H
#define REACHWIRE_FRONT_H

#include <stdatomic.h>

#include "../core.h"

#pragma GCC visibility push(hidden)

/* NULL until the core has started, and again in a forked child. */
extern _Atomic(const struct reachwire_core *) front_core;

/* Starts the core if it can be started, and otherwise says why not. */
int front_start(char *message, size_t message_size);

/* Starts the Go runtime: load_shared.c or load_static.c. Returns NULL, with a cause, if it cannot. */
const struct reachwire_core *front_load(char *cause, size_t cause_size);

/* After front_load in a shared library: starts another runtime, from a copy of the core. */
const struct reachwire_core *front_load_copy(char *cause, size_t cause_size);

/* reachwire_validate_unsized, once the core has started. */
int front_validate_unsized(const void *packed, size_t *length, char *message, size_t message_size);

/* Unmaps what the core seldom reads again. */
void front_shed(void);

#pragma GCC visibility pop

#endif

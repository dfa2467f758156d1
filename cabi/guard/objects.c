/* The workers and interfaces that UCX has made, by their handles. A record is used again, and never freed. */
#include <stdlib.h>

#include "guard.h"

enum { BUCKET_BITS = 9 };

static _Atomic(object_t *) buckets[1 << BUCKET_BITS];

static _Atomic(object_t *) *bucket_of(const void *handle)
{
    return &buckets[(uintptr_t)handle * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

object_t *object_find(const void *handle)
{
    object_t *object = *bucket_of(handle);

    while (object && object->handle != handle)
        object = object->next;
    return object;
}

static object_t *claim(const void *handle)
{
    _Atomic(object_t *) *bucket = bucket_of(handle);
    object_t *object;

    for (object = *bucket; object; object = object->next)
        if (atomic_compare_exchange_strong(&object->handle, &(const void *){NULL}, handle))
            return object;
    if ((object = calloc(1, sizeof *object))) {
        object->handle = handle;
        while (!atomic_compare_exchange_weak(bucket, &object->next, object)) {}
    }
    return object;
}

/* Nobody asks for a handle before UCX has returned it, so the record can be filled after it has been claimed. */
object_t *object_add(const void *handle, const ucx_t *ucx)
{
    object_t *object = object_find(handle); /* of a worker that has been destroyed */

    if (object || (object = claim(handle))) {
        object->ucx = *ucx;
        object->validates = false;
        object->port = NULL;
    }
    return object;
}

void object_remove(object_t *object) { object->handle = NULL; }

/* Opens every interface of real UCT. Nothing here uses libreachwire. */
#include <stdio.h>
#include <stdlib.h>
#include <uct/api/uct.h>

/* UCX exports uct_iface_is_reachable_v2 but does not install its header. Each bit of the mask enables a member. */
enum { WITH_ADDRESSES = 1 << 0 | 1 << 1, WITH_LENGTHS = 1 << 5 | 1 << 6 };

typedef struct {
    uint64_t mask;
    const void *device_address, *iface_address;
    char *reason;
    size_t reason_size;
    int scope;
    size_t device_length, iface_length;
} uct_question_t;

int uct_iface_is_reachable_v2(uct_iface_h iface, const uct_question_t *question);

#define MAX_IFACES 128

/* What a process tells its peers about one interface. */
typedef struct {
    uct_tl_resource_desc_t name;
    size_t device_length, iface_length;
    unsigned char device_address[256], iface_address[256];
} card_t;

typedef struct {
    size_t count;
    uct_iface_h handles[MAX_IFACES];
    card_t cards[MAX_IFACES];
} ifaces_t;

#define UCT(call) require_uct(call, #call)

static void require_uct(ucs_status_t status, const char *call)
{
    if (status != UCS_OK) {
        fprintf(stderr, "%s: %s\n", call, ucs_status_string(status));
        exit(2);
    }
}

static void open_iface(ifaces_t *all, uct_worker_h worker, uct_md_h md, const uct_tl_resource_desc_t *name)
{
    uct_iface_params_t params = {
        .field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE | UCT_IFACE_PARAM_FIELD_CPU_MASK,
        .open_mode = UCT_IFACE_OPEN_MODE_DEVICE,
        .mode.device = {name->tl_name, name->dev_name},
    };
    card_t *card = &all->cards[all->count];
    uct_iface_h *iface = &all->handles[all->count++];
    uct_iface_config_t *config;
    uct_iface_attr_t attr;

    UCT(uct_md_iface_config_read(md, name->tl_name, NULL, NULL, &config));
    UCT(uct_iface_open(md, worker, &params, config, iface));
    uct_config_release(config);
    UCT(uct_iface_query(*iface, &attr));
    *card = (card_t){.name = *name, .device_length = attr.device_addr_len, .iface_length = attr.iface_addr_len};
    UCT(uct_iface_get_device_address(*iface, (uct_device_addr_t *)card->device_address));
    if (attr.iface_addr_len)
        UCT(uct_iface_get_address(*iface, (uct_iface_addr_t *)card->iface_address));
}

static void open_domain(ifaces_t *all, uct_worker_h worker, uct_component_h component, const char *name)
{
    uct_tl_resource_desc_t *resources;
    uct_md_config_t *config;
    uct_md_h md;
    ucs_status_t status;
    unsigned count;

    UCT(uct_md_config_read(component, NULL, NULL, &config));
    status = uct_md_open(component, name, config, &md);
    uct_config_release(config);
    if (status != UCS_OK)
        return;
    UCT(uct_md_query_tl_resources(md, &resources, &count));
    for (unsigned i = 0; i < count && all->count < MAX_IFACES; i++)
        open_iface(all, worker, md, &resources[i]);
    uct_release_tl_resource_list(resources);
}

static void open_ifaces(ifaces_t *all)
{
    ucs_async_context_t *async;
    uct_component_h *components;
    uct_worker_h worker;
    unsigned count;

    UCT(ucs_async_context_create(UCS_ASYNC_MODE_THREAD_SPINLOCK, &async));
    UCT(uct_worker_create(async, UCS_THREAD_MODE_SINGLE, &worker));
    UCT(uct_query_components(&components, &count));
    for (unsigned i = 0; i < count; i++) {
        uct_component_attr_t attr = {.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT};

        UCT(uct_component_query(components[i], &attr));
        attr.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
        attr.md_resources = calloc(attr.md_resource_count + 1, sizeof *attr.md_resources);
        UCT(uct_component_query(components[i], &attr));
        for (unsigned j = 0; j < attr.md_resource_count; j++)
            open_domain(all, worker, components[i], attr.md_resources[j].md_name);
        free(attr.md_resources);
    }
    uct_release_component_list(components);
}

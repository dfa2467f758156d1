"""Run by gdb on a UCX library: writes the layouts of the types below to $LAYOUT_OUT as JSON."""
import json
import os

import gdb

TYPES = """struct ucp_context, struct ucp_worker, struct ucp_worker_iface, struct ucp_ep, ucp_ep_config_t,
ucp_tl_resource_desc_t, ucp_tl_md_t, ucp_unpacked_address_t, ucp_address_entry_t, ucp_params_t,
ucp_worker_params_t, ucp_worker_attr_t, ucp_ep_params_t, ucp_lane_type_t, uct_perf_attr_t, uct_ep_operation_t,
uct_iface_attr_t, uct_iface_is_reachable_params_t, uct_ib_address_pack_params_t, struct uct_ib_iface,
struct ucp_mem, struct ucp_rkey, ucp_rkey_config_t, ucp_mem_map_params_t, ucp_proto_select_param_t, ucp_operation_id_t,
ucp_proto_query_attr_t"""


def members(t: gdb.Type, offset: int = 0) -> dict[str, list[object]]:
    """Those of an anonymous struct or union count as its parent's."""
    found = {}
    for f in t.fields():
        if f.name and not f.bitsize:
            found[f.name] = [offset + f.bitpos // 8, describe(f.type)]
        elif not f.bitsize:
            found.update(members(f.type, offset + f.bitpos // 8))
    return found


def describe(t: gdb.Type) -> dict[str, object]:
    t = t.strip_typedefs()
    node = {"size": t.sizeof}
    if t.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        node.update(kind="struct", fields=members(t))
    elif t.code == gdb.TYPE_CODE_ARRAY:
        text = t.target().strip_typedefs().name == "char"
        node.update(kind="text" if text else "array", of=describe(t.target()))
    elif t.code == gdb.TYPE_CODE_ENUM:
        node.update(kind="unsigned", values={f.name: f.enumval for f in t.fields()})
    elif t.code == gdb.TYPE_CODE_FLT:
        node.update(kind="float")
    else:
        node.update(kind="signed" if t.code == gdb.TYPE_CODE_INT and t.is_signed else "unsigned")
    return node


found = {}
for name in map(str.strip, TYPES.split(",")):
    try:
        layout = describe(gdb.lookup_type(name))
    except gdb.error:
        continue  # in the other library, or not in this release
    if layout["size"]:
        found[name.split()[-1]] = layout
with open(os.environ["LAYOUT_OUT"], "w") as out:
    json.dump(found, out)

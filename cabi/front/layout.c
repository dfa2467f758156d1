/* The ABI's layout on 64-bit Linux. The library does not build if a member moves. Lines are only ever added. */
#include "../reachwire.h"

#define AT(type, member, offset, size) \
    _Static_assert(offsetof(reachwire_##type##_t, member) == offset && sizeof(((reachwire_##type##_t *)0)->member) == size, \
                   #type "." #member " has moved or changed its size")
#define SIZE(type, bytes) _Static_assert(sizeof(reachwire_##type##_t) == bytes, #type " has changed its size")

SIZE(view, 8);

AT(peer, device_address, 0, 8);
AT(peer, device_length, 8, 8);
AT(peer, iface_address, 16, 8);
AT(peer, iface_length, 24, 8);
SIZE(peer, 32);

AT(entry, transport, 0, 4);
AT(entry, md_index, 4, 4);
AT(entry, peer, 8, 32);
SIZE(entry, 40);

AT(route, destination, 0, 8);
AT(route, netdev, 8, 8);
AT(route, is_local, 16, 4);
AT(route, reserved, 20, 4);
SIZE(route, 24);

AT(verdict, answer, 0, 2);
AT(verdict, reason, 2, 2);
AT(verdict, detail, 4, 4);
AT(verdict, local, 8, 16);
AT(verdict, remote, 24, 16);
SIZE(verdict, 40);

AT(lane, iface, 0, 4);
AT(lane, transport, 4, 4);
AT(lane, remote_entry, 8, 4);
AT(lane, path, 12, 4);
AT(lane, roles, 16, 4);
AT(lane, reserved, 20, 4);
AT(lane, bandwidth, 24, 8);
SIZE(lane, 32);

AT(port, adapter, 0, 64);
AT(port, netdev, 64, 16);
AT(port, gid, 80, 16);
AT(port, number, 96, 4);
AT(port, gid_index, 100, 4);
AT(port, pkey_index, 104, 4);
AT(port, pkey, 108, 2);
AT(port, lid, 110, 2);
AT(port, link_layer, 112, 1);
AT(port, roce_version, 113, 1);
AT(port, mtu, 114, 1);
AT(port, role, 115, 1);
AT(port, megabits, 116, 4);
AT(port, numa_node, 120, 4);
AT(port, gpu_count, 124, 4);
AT(port, gpus, 128, 128);
SIZE(port, 256);

AT(rail, local, 0, 256);
AT(rail, remote, 256, 256);
AT(rail, dlid, 512, 2);
AT(rail, is_global, 514, 1);
AT(rail, path_mtu, 515, 1);
SIZE(rail, 516);

/* These begin with their size, and may grow at the end. */
AT(address, size, 0, 4);
AT(address, parts, 4, 4);
AT(address, gid, 8, 16);
AT(address, lid, 24, 2);
AT(address, flid, 26, 2);
AT(address, pkey, 28, 2);
AT(address, link_layer, 30, 1);
AT(address, roce_version, 31, 1);
AT(address, ip_version, 32, 1);
AT(address, path_mtu, 33, 1);
AT(address, gid_index, 34, 1);
AT(address, reserved, 35, 1);

AT(config, size, 0, 4);
AT(config, source, 4, 4);
AT(config, gda_policy, 8, 4);
AT(config, features, 12, 4);
AT(config, ucx_version, 16, 8);
AT(config, settings, 24, 8);
AT(config, snapshot, 32, 8);
AT(config, snapshot_length, 40, 8);
AT(config, transport, 48, 4);
AT(config, prefix_length, 52, 4);
AT(config, own, 56, 32);
AT(config, netdev, 88, 8);
AT(config, routes, 96, 8);
AT(config, route_count, 104, 8);
AT(config, stack, 112, 4);
AT(config, memory, 116, 4);
AT(config, gpus, 120, 8);

AT(iface, size, 0, 4);
AT(iface, transport, 4, 4);
AT(iface, is_gone, 8, 4);
AT(iface, device_length, 12, 4);
AT(iface, device, 16, 64);
AT(iface, device_address, 80, 64);
AT(iface, port, 144, 256);

AT(opinion, size, 0, 4);
AT(opinion, answer, 4, 4);
AT(opinion, rail_count, 8, 4);
AT(opinion, code, 12, 52);

AT(endpoint, size, 0, 4);
AT(endpoint, answer, 4, 4);
AT(endpoint, lane_count, 8, 4);
AT(endpoint, reserved, 12, 4);
AT(endpoint, lanes, 16, 2048);

AT(damage, size, 0, 4);
AT(damage, is_worker, 4, 4);
AT(damage, seed, 8, 8);
AT(damage, skip, 16, 8);
AT(damage, healthy, 24, 8);
AT(damage, healthy_length, 32, 8);
AT(damage, local, 40, 8);
AT(damage, local_length, 48, 8);
AT(damage, unrouted, 56, 8);

AT(variant, size, 0, 4);
AT(variant, corruption, 4, 4);
AT(variant, outcome, 8, 4);
AT(variant, rule, 12, 4);
AT(variant, systematic, 16, 8);
AT(variant, unusable, 24, 16);
AT(variant, change, 40, 256);

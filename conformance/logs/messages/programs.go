package main

// A program is one whose messages are counted.
type program struct {
	name string
	// folder is its git repository, and revisions an old and a new release. Without those it is a plain tree.
	folder    string
	revisions []string
	// Of files, only the functions on the path count, and of wholeFiles all. One that a release lacks is skipped.
	files, wholeFiles string
	printers          []printer
	// printsNotices is set if it prints errors as it does notices. Then those count after which it gives up.
	printsNotices bool
	// notices are parts of the messages that it prints as errors, but that report no failure.
	notices []string
}

const ncclLine = "n1:41:52 [0] {file}:100 NCCL WARN "

var ncclPrinters = []printer{{`\bWARN\(`, ncclLine + "{text}"}}

var programs = []program{
	{
		name: "UCX", folder: "ucx", revisions: []string{"v1.12.1", "v1.22.0"},
		files: `src/ucp/wireup/select.c src/ucp/wireup/wireup.c src/ucp/wireup/wireup_cm.c src/ucp/wireup/wireup_ep.c src/ucp/wireup/address.c
			src/ucp/core/ucp_ep.c src/ucp/core/ucp_mm.c src/ucp/core/ucp_listener.c
			src/uct/ib/base/ib_device.c src/uct/ib/base/ib_iface.c src/uct/ib/base/ib_md.c src/uct/ib/rc/base/rc_iface.c src/uct/ib/rc/base/rc_ep.c
			src/uct/ib/ud/base/ud_iface.c src/uct/ib/mlx5/dv/ib_mlx5_dv.c src/uct/ib/mlx5/dv/ib_mlx5dv_md.c
			src/uct/tcp/tcp_cm.c src/uct/tcp/tcp_sockcm_ep.c src/uct/sm/mm/posix/mm_posix.c src/uct/sm/mm/sysv/mm_sysv.c src/ucs/sys/sock.c`,
		wholeFiles: `src/uct/ib/rdmacm/rdmacm_cm.c src/uct/ib/rdmacm/rdmacm_cm_ep.c src/uct/ib/rdmacm/rdmacm_listener.c`,
		printers: []printer{
			{`\bucs_error\(|\bucs_log\(\w*level\b|_memlock_limit_msg\(`, "[1790000000.100000] [n1:41:0] {file}:100 UCX  ERROR {text}"},
			{`\bucs_fatal\(`, "[n1:41:0:41] {file}:100 Fatal: {text}"},
		},
	},
	{
		name: "NCCL", notices: []string{"Ignoring SHM locality", "using dlid as fallback", "Could not find real path"},
		folder: "nccl", revisions: []string{"v2.10.3-1", "v2.18.5-1", "v2.30.7-1"},
		files: `src/transport/net.cc src/transport/net_ib.cc src/transport/net_socket.cc src/transport/shm.cc src/transport/net_ib/common.cc
 src/proxy.cc src/transport/net_ib/p2p.cc src/os/linux.cc`,
		wholeFiles: `src/bootstrap.cc src/include/socket.h src/misc/socket.cc src/misc/ibvwrap.cc src/misc/shmutils.cc
			src/transport/net_ib/connect.cc src/transport/net_ib/init.cc src/transport/net_ib/reg.cc`,
		printers: ncclPrinters,
	},
	{
		name: "RCCL", notices: []string{"Ignoring SHM locality"},
		folder: "rccl", revisions: []string{"rocm-5.4.3", "rocm-6.2.2"},
		files:      `src/transport/net.cc src/transport/net_ib.cc src/transport/net_socket.cc src/transport/shm.cc`,
		wholeFiles: `src/bootstrap.cc src/misc/socket.cc src/misc/ibvwrap.cc src/misc/shmutils.cc`,
		printers:   ncclPrinters,
	},
	{
		name: "PyTorch", folder: "pytorch",
		files:      `torch/csrc/distributed/c10d/ProcessGroupNCCL.cpp torch/csrc/distributed/c10d/TCPStore.cpp`,
		wholeFiles: `torch/csrc/distributed/c10d/socket.cpp`,
		printers: []printer{
			{`\bLOG\(ERROR\)`, "[rank3]:[E1229 21:00:01.123456789 {file}:100] {text}"},
			{`\bC10D_ERROR\(|\b(?:msg|err) = fmt::format\(`, "[E1229 21:00:01.123456789 {file}:100] [c10d] {text}"},
			{`(?:Msg|Error) = c10::str\(`, "[rank3]:[E1229 21:00:01.123456789 {file}:100] {text}"},
		},
	},
	{
		name: "NIXL", folder: "nixl", revisions: []string{"0.5.0", "v1.4.0"},
		files: `src/core/nixl_agent.cpp src/core/nixl_listener.cpp src/plugins/ucx/ucx_backend.cpp src/plugins/ucx/ucx_utils.cpp src/utils/ucx/ucx_utils.cpp
			src/plugins/libfabric/libfabric_backend.cpp src/utils/libfabric/libfabric_rail.cpp`,
		printers: []printer{
			{`\bNIXL_P?ERROR\b`, "E0921 14:13:20.130600    8100 {file}:100] {text}"},
			{`\bNIXL_ERROR_FUNC\b`, "E0921 14:13:20.130600    8100 {file}:100] {function}: {text}"},
		},
	},
	{
		name: "NVSHMEM", folder: "nvshmem", revisions: []string{"v3.4.5-0"},
		files: `src/host/topo/topo.cpp src/host/transport/transport.cpp src/modules/transport/common/transport_ib_common.cpp
			src/modules/transport/ibrc/ibrc.cpp src/modules/transport/ibgda/ibgda.cpp`,
		printers: []printer{
			{`\bNVSHMEMI_(?:NZ_|NE_)?ERROR_(?:JMP|RET)\(`, "/nvshmem/{path}:100: non-zero status: 7 {text}"},
			{`\bNVSHMEMI_NULL_ERROR_JMP\(`, "/nvshmem/{path}:100: NULL value {text}"},
			{`\bNVSHMEMI_ERROR_(?:PRINT|EXIT)\(`, "/nvshmem/{path}:{function}:100: {text}"},
		},
	},
	{
		name: "Mooncake", folder: "Mooncake", revisions: []string{"v0.3.0", "v0.3.12"},
		files: `mooncake-transfer-engine/src/transport/rdma_transport/rdma_context.cpp mooncake-transfer-engine/src/transport/rdma_transport/rdma_endpoint.cpp
			mooncake-transfer-engine/src/transport/rdma_transport/rdma_transport.cpp mooncake-transfer-engine/src/transport/rdma_transport/worker_pool.cpp
			mooncake-transfer-engine/tent/src/transport/rdma/context.cpp mooncake-transfer-engine/tent/src/transport/rdma/endpoint.cpp`,
		printers: []printer{
			{`\bLOG\(ERROR\)`, "E0603 20:16:59.104586 27322 {file}:100] {text}"},
			{`\bPLOG\(ERROR\)`, "E0603 20:16:59.104586 27322 {file}:100] {text}: " + someError + " [5]"},
		},
	},
	{
		name: "Open MPI", folder: "ompi", revisions: []string{"v4.1.6", "v5.0.10"},
		files:      `opal/mca/btl/tcp/btl_tcp_component.c ompi/mca/pml/ucx/pml_ucx.c`,
		wholeFiles: `opal/mca/btl/tcp/btl_tcp_endpoint.c opal/mca/btl/tcp/btl_tcp_proc.c`,
		printers:   []printer{{`\bBTL_ERROR\(\(`, "[n1][[1201,1],2][{file}:100:{function}] {text}"}, {`\bPML_UCX_ERROR\(`, "[n1:08841] {file}:100  Error: {text}"}},
	},
	{
		name: "libfabric", folder: "libfabric", revisions: []string{"v1.18.2", "v2.6.0"},
		files: `prov/efa/src/efa_av.c prov/efa/src/efa_ah.c prov/efa/src/efa_conn.c prov/efa/src/efa_mr.c prov/efa/src/efa_base_ep.c prov/efa/src/efa_device.c
			prov/verbs/src/verbs_cm.c prov/verbs/src/verbs_mr.c prov/verbs/src/verbs_init.c`,
		printers: []printer{
			{`\b(?:EFA|VRB|VERBS)_WARN\(`, "libfabric:41:1790000000::efa:core:{function}():100<warn> {text}"},
			{`\b(?:EFA|VRB)_WARN_ERR(?:NO)?\(`, "libfabric:41:1790000000::efa:core:{function}():100<warn> {text}: " + someError + "(5)"},
		},
	},
	{
		name: "aws-ofi-nccl", notices: []string{"CUDA flush enabled"},
		folder: "aws-ofi-nccl", revisions: []string{"v1.7.4-aws", "v1.21.1"},
		files:    `src/nccl_ofi_net.c src/nccl_ofi_sendrecv.c src/nccl_ofi_net.cpp src/nccl_ofi_sendrecv.cpp src/nccl_ofi_rdma.cpp src/nccl_ofi_ofiutils.cpp`,
		printers: []printer{{`\bNCCL_OFI_WARN\(`, "n1:41:52 [0] {function}:100 NCCL WARN NET/OFI {text}"}},
	},
	{
		name: "rdmacm", notices: []string{"DISCONNECT EVENT", ", ignoring", "getrlimit(", "fork()-safety"},
		folder: "rdma-core", revisions: []string{"v28.0", "v64.0"},
		files:    `librdmacm/cma.c librdmacm/examples/rping.c libibverbs/init.c libibverbs/dynamic_driver.c`,
		printers: []printer{{`fprintf\(stderr,\s*PFX`, "libibverbs: {text}"}, {`fprintf\(stderr,`, "{text}"}, {`\bperror\(`, "{text}: " + someError}},
	},
	{
		name: "perftest", notices: []string{"Due to this issue", "Please Try to use"},
		printsNotices: true, folder: "perftest", revisions: []string{"v4.5-0.2", "26.04.17"},
		files:      `src/perftest_communication.c src/perftest_resources.c`,
		wholeFiles: `src/write_bw.c`,
		printers:   []printer{{`fprintf\(stderr,`, "{text}"}, {`\bperror\(`, "{text}: " + someError}},
	},
	{
		name: "mlx5", folder: "linux",
		files:      `drivers/net/ethernet/mellanox/mlx5/core/port.c drivers/infiniband/hw/mlx5/mr.c drivers/infiniband/hw/mlx5/qp.c`,
		wholeFiles: `drivers/net/ethernet/mellanox/mlx5/core/events.c drivers/net/ethernet/mellanox/mlx5/core/health.c`,
		printers: []printer{
			{`\bmlx5_core_(?:err|warn)(?:_rl)?\(`, "[ 812.100200] mlx5_core 0000:18:00.0: {function}:100:(pid 0): {text}"},
			{`\bmlx5_ib_(?:err|warn)\(`, "[ 812.100200] infiniband mlx5_0: {function}:100:(pid 41): {text}"},
		},
	},
}

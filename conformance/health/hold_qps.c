/* Holds one queue pair in RESET, 200 in INIT and one in ERR, and prints the number of the last. */
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *need(void *made, const char *what)
{
	if (!made) {
		perror(what);
		exit(1);
	}
	return made;
}

static struct ibv_qp *hold(struct ibv_pd *pd, struct ibv_cq *cq, enum ibv_qp_state state)
{
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC,
		.cap = {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
	};
	struct ibv_qp *qp = need(ibv_create_qp(pd, &init), "ibv_create_qp");
	struct ibv_qp_attr to_init = {.qp_state = IBV_QPS_INIT, .port_num = 1}, to_error = {.qp_state = IBV_QPS_ERR};
	int failed = 0;

	if (state != IBV_QPS_RESET)
		failed = ibv_modify_qp(qp, &to_init, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	if (state == IBV_QPS_ERR && !failed)
		failed = ibv_modify_qp(qp, &to_error, IBV_QP_STATE);
	return need(failed ? NULL : qp, "ibv_modify_qp");
}

int main(void)
{
	struct ibv_device **devices = need(ibv_get_device_list(NULL), "ibv_get_device_list");
	struct ibv_context *context = need(ibv_open_device(need(devices[0], "no device")), "ibv_open_device");
	struct ibv_pd *pd = need(ibv_alloc_pd(context), "ibv_alloc_pd");
	struct ibv_cq *cq = need(ibv_create_cq(context, 16, NULL, NULL, 0), "ibv_create_cq");

	hold(pd, cq, IBV_QPS_RESET);
	/* More than one netlink message holds. */
	for (int i = 0; i < 200; i++)
		hold(pd, cq, IBV_QPS_INIT);
	printf("%u\n", hold(pd, cq, IBV_QPS_ERR)->qp_num);
	fflush(stdout);
	pause();
}

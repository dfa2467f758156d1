/* Compiles only if the guard's own declarations agree with this release's headers. */
#include <ucp/api/ucp.h>
#include <uct/api/uct.h>

#include "../../../cabi/guard/ucx.h"

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours)

SAME(sizeof(status_t), sizeof(ucs_status_t));
SAME(STATUS_INVALID_ADDR, UCS_ERR_INVALID_ADDR);
SAME(STATUS_UNSUPPORTED, UCS_ERR_UNSUPPORTED);
SAME(offsetof(iface_params_t, open_mode), offsetof(uct_iface_params_t, open_mode));
SAME(offsetof(iface_params_t, transport), offsetof(uct_iface_params_t, mode.device.tl_name));
SAME(offsetof(iface_params_t, device), offsetof(uct_iface_params_t, mode.device.dev_name));
SAME(IFACE_HAS_OPEN_MODE, UCT_IFACE_PARAM_FIELD_OPEN_MODE);
SAME(IFACE_HAS_DEVICE, UCT_IFACE_PARAM_FIELD_DEVICE);
SAME(OPEN_MODE_DEVICE, UCT_IFACE_OPEN_MODE_DEVICE);
SAME(offsetof(ep_params_t, address), offsetof(ucp_ep_params_t, address));
SAME(EP_HAS_ADDRESS, UCP_EP_PARAM_FIELD_REMOTE_ADDRESS);
SAME(EP_HAS_SOCKET_ADDRESS, UCP_EP_PARAM_FIELD_SOCK_ADDR);
SAME(EP_HAS_CONN_REQUEST, UCP_EP_PARAM_FIELD_CONN_REQUEST);

int main(void) { return 0; }

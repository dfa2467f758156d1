/* Starts NCCL's InfiniBand transport alone, and connects each of its devices to itself. */
#include "probe.h"

/* The releases that added an argument to the transport's functions. */
enum { WITH_CONFIG = 22600, WITH_CONTEXT = 22800 };

int connect_each_port(void)
{
    void *context = NULL;
    int config[16] = {-1}, devices = 0, version;
    function init = nccl("ncclIbInit"), listen = nccl("ncclIbListen"), connect = nccl("ncclIbConnect");
    function log = nccl("ncclDebugLog");
    nccl("ncclGetVersion")(&version);
    (nccl("ncclInitEnv") ?: nccl("initEnv"))();
    if ((version >= WITH_CONTEXT ? init(&context, 0UL, config, log, NULL) : init(log, NULL)) ||
        nccl("ncclIbDevices")(&devices))
        return 1;
    for (int d = 0; d < devices; d++) {
        char handle[256] = {0};
        void *listener = NULL, *sender = NULL, *receiver = NULL, *unused = NULL;
        int failed = version >= WITH_CONTEXT ? listen(context, d, handle, &listener) : listen(d, handle, &listener);
        for (int tries = 0; !failed && !(sender && receiver) && tries < 2000; tries++) {
            if (!sender)
                failed = version >= WITH_CONTEXT  ? connect(context, d, handle, &sender, &unused)
                         : version >= WITH_CONFIG ? connect(d, config, handle, &sender, &unused)
                                                  : connect(d, handle, &sender, &unused);
            if (!failed && !receiver)
                failed = nccl("ncclIbAccept")(listener, &receiver, &unused);
        }
    }
    return 0;
}

/* Filters two peers for an InfiniBand interface whose own address is at hand. */
#include <reachwire.h>
#include <stdio.h>
#include <string.h>

/* Device addresses, as uct_iface_get_device_address writes them. */
static const unsigned char own[] = {0x00, 0x0b, 0x00};               /* LID 11 */
static const unsigned char near[] = {0x00, 0x0c, 0x00};              /* LID 12 */
static const unsigned char apart[] = {0x04, 0x0d, 0x00, 0x01, 0x80}; /* LID 13, P_Key 0x8001 */

int main(void)
{
    reachwire_peer_t peers[2] = {{near, sizeof near, NULL, 0}, {apart, sizeof apart, NULL, 0}};
    reachwire_verdict_t verdicts[2];
    reachwire_config_t config;
    reachwire_view_t view;
    char text[REACHWIRE_TEXT_SIZE];
    int status;

    memset(&config, 0, sizeof config);
    config.size = sizeof config;
    config.source = REACHWIRE_FROM_FIELDS;
    config.transport = REACHWIRE_TRANSPORT_RC_GDA;
    config.own.device_address = own;
    config.own.device_length = sizeof own;
    if (reachwire_open(&config, &view, text, sizeof text) != REACHWIRE_OK) {
        fprintf(stderr, "reachwire_open: %s\n", text);
        return 1;
    }

    status = reachwire_check_many(view, 0, REACHWIRE_SCOPE_NETWORK, peers, 2, verdicts);
    for (int i = 0; status == REACHWIRE_OK && i < 2; i++) {
        /* A filter keeps the peer if verdicts[i].answer == REACHWIRE_YES. */
        reachwire_verdict_text(&verdicts[i], text, sizeof text, NULL);
        printf("peer %d: %s\n", i, text);
    }
    reachwire_close(view);
    return status != REACHWIRE_OK;
}

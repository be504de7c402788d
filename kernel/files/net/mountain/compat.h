/* SPDX-License-Identifier: GPL-2.0-only */
/* Everything that differs between the Linux versions that Mountain supports. */
#ifndef _MOUNTAIN_COMPAT_H
#define _MOUNTAIN_COMPAT_H

#include <net/tcp.h>

#define MOUNTAIN_TX_START_OP(on_event, on_tx_start)	.cwnd_event = on_event

static inline bool mountain_is_tx_start(enum tcp_ca_event event)
{
	return event == CA_EVENT_TX_START;
}

#endif /* _MOUNTAIN_COMPAT_H */

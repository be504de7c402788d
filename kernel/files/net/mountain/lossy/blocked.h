/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _MOUNTAIN_LOSSY_BLOCKED_H
#define _MOUNTAIN_LOSSY_BLOCKED_H

#include <net/tcp.h>

/* Is there no new data to send, or no room for it at the peer? */
static inline bool lossy_blocked(const struct sock *sk)
{
	const struct tcp_sock *tp = tcp_sk(sk);

	return tcp_write_queue_empty(sk) || after(tp->snd_nxt + tp->mss_cache, tcp_wnd_end(tp));
}

#endif /* _MOUNTAIN_LOSSY_BLOCKED_H */

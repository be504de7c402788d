/* SPDX-License-Identifier: GPL-2.0-only */
/* Socket buffers that cover head-of-line blocking. */
#ifndef _MOUNTAIN_LOSSY_BUFFERS_H
#define _MOUNTAIN_LOSSY_BUFFERS_H

#include "../core.h"

static inline u32 lossy_buffer_max(const struct sock *sk)
{
	const struct net *net = sock_net(sk);

	guard(rcu)(); /* as in mountain_count() */
	return check_net(net) ? READ_ONCE(mountain_net(net)->lossy_buffer_max) : 0;
}

void lossy_grow_sndbuf(struct sock *sk);
u32 lossy_sndbuf_expand(struct sock *sk);
void lossy_grow_rcvbuf(struct sock *sk);
void lossy_shrink_buffers(struct sock *sk);

extern struct pernet_operations lossy_buffer_net_ops;

#endif /* _MOUNTAIN_LOSSY_BUFFERS_H */

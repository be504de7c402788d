/* SPDX-License-Identifier: GPL-2.0-only */
/* Socket buffers that cover head-of-line blocking. */
#ifndef _MOUNTAIN_LOSSY_BUFFERS_H
#define _MOUNTAIN_LOSSY_BUFFERS_H

#include "../core.h"

static inline u32 lossy_buffer_max(const struct sock *sk)
{
	return READ_ONCE(mountain_net(sock_net(sk))->lossy_buffer_max);
}

void lossy_grow_sndbuf(struct sock *sk);
u32 lossy_sndbuf_expand(struct sock *sk);
void lossy_grow_rcvbuf(struct sock *sk);
void lossy_shrink_buffers(struct sock *sk);

extern struct pernet_operations lossy_buffer_net_ops;

#endif /* _MOUNTAIN_LOSSY_BUFFERS_H */

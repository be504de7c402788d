/* SPDX-License-Identifier: GPL-2.0-only */
/* The hooks that Linux calls Mountain through. The logic is in net/mountain/. */
#ifndef _NET_MOUNTAIN_H
#define _NET_MOUNTAIN_H

#include <linux/jump_label.h>
#include <linux/tcp.h>

#ifdef CONFIG_MOUNTAIN_RX_BRAKE

/* On while any network namespace has net.mountain.rx_brake set. */
DECLARE_STATIC_KEY_FALSE(mountain_rx_key);

void __mountain_rx_data(struct sock *sk, const struct sk_buff *skb);
u32 __mountain_rx_window(const struct sock *sk, u32 window);
bool __mountain_rx_defer_ack(const struct sock *sk);
void mountain_rx_opt_out(struct sock *sk);
void mountain_rx_reset(struct sock *sk);

static inline bool mountain_rx_watching(const struct sock *sk)
{
	return static_branch_unlikely(&mountain_rx_key) && tcp_sk(sk)->mountain_rx;
}

/* Data has arrived, in order or not. */
static inline void mountain_rx_data(struct sock *sk, const struct sk_buff *skb)
{
	if (static_branch_unlikely(&mountain_rx_key) && !tcp_sk(sk)->mountain_rx_skip)
		__mountain_rx_data(sk, skb);
}

/* What to advertise in place of @window: never more. */
static inline u32 mountain_rx_window(const struct sock *sk, u32 window)
{
	return mountain_rx_watching(sk) ? __mountain_rx_window(sk, window) : window;
}

/* Should the usual ACK for two full segments wait for a few more? */
static inline bool mountain_rx_defer_ack(const struct sock *sk)
{
	return mountain_rx_watching(sk) && __mountain_rx_defer_ack(sk);
}

#else

static inline void mountain_rx_data(struct sock *sk, const struct sk_buff *skb)
{
}

static inline u32 mountain_rx_window(const struct sock *sk, u32 window)
{
	return window;
}

static inline bool mountain_rx_defer_ack(const struct sock *sk)
{
	return false;
}

static inline void mountain_rx_opt_out(struct sock *sk)
{
}

static inline void mountain_rx_reset(struct sock *sk)
{
}

#endif /* CONFIG_MOUNTAIN_RX_BRAKE */
#endif /* _NET_MOUNTAIN_H */

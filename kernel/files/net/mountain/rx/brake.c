// SPDX-License-Identifier: GPL-2.0-only
/* The download brake: steer any TCP sender through the window that we advertise.
 *
 * The governor (../governor.h) chooses the window. It learns the round-trip
 * time from the sender's echoes of our timestamps, and the one-way delay from
 * the sender's own; a connection without timestamps is left alone.
 *
 * All of this runs under the socket's lock.
 */
#include <linux/slab.h>
#include <net/mountain.h>
#include <net/tcp.h>

#include "../core.h"
#include "../governor.h"
#include "window.h"

/* Most connections never receive this much, and need no state. */
#define START_BYTES	(16 * 1024)
/* Timestamps count milliseconds, too coarse to find a queue on a shorter path. */
#define MIN_PATH_US	2000

struct mountain_rx {
	u32 limit;		/* from @highest_seq on, in whole units of the window scale */
	u32 highest_seq;	/* the end of the newest data, in order or not */
	u32 last_echo;
	u32 carry;
	bool short_segment;
	struct mountain_governor governor;
};

static void release(struct sock *sk)
{
	struct tcp_sock *tp = tcp_sk(sk);

	if (!tp->mountain_rx)
		return;
	mountain_count_brake(sk, MOUNTAIN_RX_BRAKE, 0,
			     tp->mountain_rx->governor.mode == GOVERNOR_HOLD, false);
	kfree(tp->mountain_rx);
	tp->mountain_rx = NULL;
}

/* The connection has ended; the socket may be used for another. */
void mountain_rx_reset(struct sock *sk)
{
	release(sk);
	tcp_sk(sk)->mountain_rx_skip = false;
	if (!mountain_is_off())
		mountain_forget_path(tcp_sk(sk));
}

static void skip(struct sock *sk, enum mountain_counter reason)
{
	release(sk);
	tcp_sk(sk)->mountain_rx_skip = true;
	mountain_count(sk, reason, 1);
}

/* The owner has set a window clamp. Sockets that a listener accepts inherit this. */
void mountain_rx_opt_out(struct sock *sk)
{
	if (!mountain_is_off() && !tcp_sk(sk)->mountain_rx_skip)
		skip(sk, MOUNTAIN_RX_OPTED_OUT);
}

/* Returns false, and ends the brake, for a connection that it must leave alone. */
static bool eligible(struct sock *sk, const struct sk_buff *skb, u32 base_rtt_us)
{
	if (!tcp_sk(sk)->rx_opt.tstamp_ok)
		skip(sk, MOUNTAIN_RX_NO_TIMESTAMPS);
	else if (base_rtt_us < MIN_PATH_US || skb->skb_iif == LOOPBACK_IFINDEX)
		skip(sk, MOUNTAIN_RX_SHORT_PATH);
	/* MPTCP's subflows share one window, and lossy needs a huge one. */
	else if (sk_is_mptcp(sk) || !strcmp(inet_csk(sk)->icsk_ca_ops->name, "lossy"))
		skip(sk, MOUNTAIN_RX_OPTED_OUT);
	return !tcp_sk(sk)->mountain_rx_skip;
}

static void start(struct sock *sk, const struct sk_buff *skb)
{
	struct tcp_sock *tp = tcp_sk(sk);
	struct mountain_rx *rx;

	if (tp->bytes_received < START_BYTES || !eligible(sk, skb, tcp_min_rtt(tp)))
		return;
	rx = kzalloc(sizeof(*rx), GFP_ATOMIC | __GFP_NOWARN);
	if (!rx) {
		mountain_count(sk, MOUNTAIN_ALLOC_FAILURES, 1);
		return;
	}
	rx->limit = GOVERNOR_NO_LIMIT;
	rx->highest_seq = tp->rcv_nxt;
	rx->last_echo = tp->rx_opt.rcv_tsecr;
	mountain_governor_init(&rx->governor, tp->tcp_mstamp, tcp_min_rtt(tp));
	tp->mountain_rx = rx;
}

/* Only the first segment to echo a timestamp was sent in answer to it. Counting
 * from the start of that millisecond errs upward, and so does a sender that
 * pauses; the meter's minimum and the one-way delay remove both.
 */
static u32 rtt_sample_us(const struct sock *sk, struct mountain_rx *rx)
{
	const struct mountain_meter *meter = &rx->governor.meter;
	const struct tcp_sock *tp = tcp_sk(sk);
	u32 echo = tp->rx_opt.rcv_tsecr;
	s32 rtt_us;

	if (!tp->rx_opt.saw_tstamp || !echo || echo == rx->last_echo)
		return 0;
	rx->last_echo = echo;
	/* After a message's end, silence is the sender's own. Taken for the RTT, that
	 * of a quiet connection would make the next download's epochs as long.
	 */
	if (rx->short_segment && tp->tcp_mstamp - meter->last_us > meter->rtt_us)
		return 0;
	rtt_us = (u32)tp->tcp_mstamp - (tp->tcp_usec_ts ? echo : echo * (u32)USEC_PER_MSEC);
	/* While TCP paces our own data itself, ACKs bear the time of its next packet. */
	if (READ_ONCE(sk->sk_pacing_status) == SK_PACING_NEEDED &&
	    tcp_jiffies32 - tp->lsndtime <= inet_csk(sk)->icsk_rto)
		return max_t(s32, rtt_us, tcp_min_rtt(tp));
	return max(rtt_us, 0);
}

/* How far the newest data is ahead of a hole. The sender does not count that as
 * in flight, so a window that did would stall it at every loss. Without SACK it
 * cannot know, and would take a growing window for an update, not a duplicate ACK.
 */
static u32 beyond_hole(const struct tcp_sock *tp)
{
	s32 span = tp->mountain_rx->highest_seq - tp->rcv_nxt;

	return span > 0 && tcp_is_sack(tp) && !RB_EMPTY_ROOT(&tp->out_of_order_queue) ? span : 0;
}

static void update(struct sock *sk, const struct sk_buff *skb)
{
	struct tcp_sock *tp = tcp_sk(sk);
	struct mountain_rx *rx = tp->mountain_rx;
	struct mountain_governor *gov = &rx->governor;
	u32 mss = max_t(u32, inet_csk(sk)->icsk_ack.rcv_mss, TCP_MSS_DEFAULT);
	u32 offered = tcp_receive_window(tp), old_limit = gov->limit, events;
	u32 largest_mss = max_t(u32, mss, ETH_DATA_LEN);
	u32 end_seq = TCP_SKB_CB(skb)->end_seq;
	u8 scale = tp->rx_opt.rcv_wscale;
	bool held = gov->mode == GOVERNOR_HOLD;
	struct mountain_sample sample = {
		.now_us		= tp->tcp_mstamp,
		.bytes		= skb->len,
		.mss		= mss,
		.rtt_us		= rtt_sample_us(sk, rx),
		.one_way_us	= tp->tcp_mstamp - tp->rx_opt.rcv_tsval * USEC_PER_MSEC,
		.has_one_way	= true,
		.loss		= after(TCP_SKB_CB(skb)->seq, rx->highest_seq),
	};

	rx->short_segment = skb->len % mss;
	if (after(end_seq, rx->highest_seq) || RB_EMPTY_ROOT(&tp->out_of_order_queue))
		rx->highest_seq = end_seq;
	/* Up to a unit is only rounding, and the least window is as bound as a sender gets. */
	if (offered > rx_window_least(scale, largest_mss))
		sample.committed = offered - min(offered, beyond_hole(tp) + (1U << scale));

	events = mountain_governor_update(gov, &sample);
	if (!events && gov->limit == old_limit)
		return;
	mountain_count_brake(sk, MOUNTAIN_RX_BRAKE, events, held, gov->mode == GOVERNOR_HOLD);
	if (gov->limit == GOVERNOR_NO_LIMIT)
		rx->limit = GOVERNOR_NO_LIMIT;
	else
		rx->limit = rx_window_dither(gov->limit, scale, largest_mss, &rx->carry);
	eligible(sk, skb, gov->meter.base_rtt_us);
}

static bool switched_on(const struct net *net)
{
	guard(rcu)(); /* as in mountain_count() */
	return check_net(net) && READ_ONCE(mountain_net(net)->rx_brake);
}

void __mountain_rx_data(struct sock *sk, const struct sk_buff *skb)
{
	if (!switched_on(sock_net(sk)))
		release(sk);
	else if (tcp_sk(sk)->mountain_rx)
		update(sk, skb);
	else
		start(sk, skb);
}

u32 __mountain_rx_window(const struct sock *sk, u32 window)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	u32 limit = tp->mountain_rx->limit;

	if (limit >= window)
		return window;
	return rx_window_choose(limit + beyond_hole(tp), window, tcp_receive_window(tp),
				tp->rx_opt.rcv_wscale);
}

bool __mountain_rx_defer_ack(const struct sock *sk)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	const struct mountain_rx *rx = tp->mountain_rx;
	u8 scale = tp->rx_opt.rcv_wscale;

	/* Not if the sender may have nothing more on its way until it gets this ACK. */
	return rx_window_needs_more(rx->limit, tp->rcv_wnd, tp->rcv_nxt - tp->rcv_wup, scale) &&
	       !rx->short_segment && meter_used(&rx->governor.meter) > 1U << scale;
}

// SPDX-License-Identifier: GPL-2.0-only
/* Hooks that repeat a repair before it is known to be lost.
 *
 * A sender with nothing new to send is waiting on its oldest holes while the
 * line is idle. Each lost repair would cost it an RTT, or a timeout if nothing
 * followed. Sending those repairs again after a third of an RTT cuts that wait.
 *
 * Like Linux's tail probe, a copy does not count as in flight. Copies are paced,
 * need room in the window, and stop within an RTT of the last delivery.
 */
#include <net/mountain_lossy.h>

#include "../compat.h"
#include "../core.h"
#include "blocked.h"
#include "sock.h"

/* Bounds the work for an ACK. Holes further back are not yet holding anything up. */
#define MAX_VISITS	64
/* On a shorter path the timer is too coarse, and there is little to gain. */
#define MIN_GAP_US	5000
/* Random loss does not keep one hole open for this many RTTs. */
#define MAX_STALL_RTTS	32

static u32 gap_us(const struct tcp_sock *tp)
{
	return (tp->srtt_us >> 3) / 3;
}

/* D-SACKs count as deliveries, so they alone could put off for ever the RTO,
 * which is where TCP gives up on a connection.
 */
static bool stalled(const struct sock *sk)
{
	const struct lossy_sock *ca = inet_csk_ca(sk);
	u32 rtt = usecs_to_jiffies(tcp_sk(sk)->srtt_us >> 3);

	return tcp_jiffies32 - ca->advanced > min(MAX_STALL_RTTS * rtt, mountain_rto_max(sk));
}

static bool worthwhile(const struct sock *sk)
{
	const struct tcp_sock *tp = tcp_sk(sk);

	return inet_csk(sk)->icsk_ca_state >= TCP_CA_Recovery && tcp_is_sack(tp) &&
	       tp->retrans_out && tp->retrans_out >= tp->lost_out &&
	       gap_us(tp) >= MIN_GAP_US && lossy_blocked(sk) && !stalled(sk) &&
	       tcp_stamp_us_delta(tp->tcp_mstamp, tp->delivered_mstamp) < tp->srtt_us >> 3;
}

static void repeat_overdue(struct sock *sk)
{
	struct tcp_sock *tp = tcp_sk(sk);
	int room = tcp_snd_cwnd(tp) - tcp_packets_in_flight(tp), visits = MAX_VISITS;
	struct sk_buff *skb = tcp_rtx_queue_head(sk);
	u32 gap = gap_us(tp);

	skb_rbtree_walk_from(skb) {
		if (!visits-- || room <= 0 ||
		    tp->tcp_wstamp_ns > tp->tcp_clock_cache + MIN_GAP_US * NSEC_PER_USEC)
			break;
		if ((TCP_SKB_CB(skb)->sacked & (TCPCB_SACKED_RETRANS | TCPCB_SACKED_ACKED)) !=
		    TCPCB_SACKED_RETRANS || tcp_skb_pcount(skb) > room ||
		    tcp_stamp_us_delta(tp->tcp_mstamp, tcp_skb_timestamp_us(skb)) < gap)
			continue;
		if (__tcp_retransmit_skb(sk, skb, tcp_skb_pcount(skb)))
			break;
		room -= tcp_skb_pcount(skb);
		/* Or the copy's D-SACK would count as proof that nothing was lost. */
		if (tp->undo_retrans > 0)
			tp->undo_retrans += tcp_skb_pcount(skb);
		mountain_count(sk, MOUNTAIN_LOSSY_REPEATS, tcp_skb_pcount(skb));
	}
}

static void arm(struct sock *sk)
{
	inet_csk_reset_xmit_timer(sk, ICSK_TIME_LOSS_PROBE, usecs_to_jiffies(gap_us(tcp_sk(sk))),
				  mountain_rto_max(sk));
}

void __mountain_lossy_repaired(struct sock *sk)
{
	if (!worthwhile(sk))
		return;
	repeat_overdue(sk);
	if (inet_csk(sk)->icsk_pending == ICSK_TIME_RETRANS)
		arm(sk);
}

bool __mountain_lossy_probe(struct sock *sk)
{
	if (inet_csk(sk)->icsk_ca_state < TCP_CA_Recovery)
		return false;
	if (worthwhile(sk)) {
		repeat_overdue(sk);
		arm(sk);
	} else {
		tcp_rearm_rto(sk);
	}
	return true;
}

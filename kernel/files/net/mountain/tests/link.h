/* SPDX-License-Identifier: GPL-2.0-only */
/* A simulated path: a policer, a bottleneck with a FIFO, and a delay.
 *
 * A packet's fate is settled when it is sent, so a test may change any
 * setting at any time, and the change applies to the packets that follow.
 */
#ifndef _MOUNTAIN_TESTS_LINK_H
#define _MOUNTAIN_TESTS_LINK_H

#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/time64.h>

struct pathsim_link {
	u32 kbps;		/* of payload */
	u32 rtt_us;		/* with no queue */
	u32 buffer;		/* packets */
	u32 mss;
	u32 policer_kbps;	/* these are 0 for none */
	u32 policer_burst;	/* packets */
	u32 aggregation_us;	/* ACKs are released only this often */
	u32 drop_every;
	u32 mark_above;		/* packets in the queue */
	bool delayed_acks;

	u32 packets;
	u64 busy_until_ns;
	u64 bucket_full_ns;
};

struct pathsim_fate {
	u64 ack_ns;
	u32 queue_us;
	u32 one_way_us;
	bool dropped;
	bool marked;
};

static inline u64 pathsim_packet_ns(const struct pathsim_link *link, u32 kbps)
{
	return div_u64(8ULL * link->mss * NSEC_PER_MSEC, kbps);
}

static inline bool pathsim_policed(struct pathsim_link *link, u64 now_ns)
{
	u64 full_ns = max(link->bucket_full_ns, now_ns), token_ns;

	if (!link->policer_kbps)
		return false;
	token_ns = pathsim_packet_ns(link, link->policer_kbps);
	if (full_ns - now_ns > token_ns * (link->policer_burst - 1))
		return true;
	link->bucket_full_ns = full_ns + token_ns;
	return false;
}

static inline struct pathsim_fate pathsim_carry(struct pathsim_link *link, u64 now_ns)
{
	u64 wait_ns = max(link->busy_until_ns, now_ns) - now_ns;
	u64 packet_ns = pathsim_packet_ns(link, link->kbps);
	u32 slot_ns = link->aggregation_us * NSEC_PER_USEC;
	struct pathsim_fate fate = {};

	link->packets++;
	fate.dropped = (link->drop_every && link->packets % link->drop_every == 0) ||
		       pathsim_policed(link, now_ns) || wait_ns > link->buffer * packet_ns;
	if (fate.dropped)
		return fate;

	link->busy_until_ns = now_ns + wait_ns + packet_ns;
	fate.queue_us = div_u64(wait_ns, NSEC_PER_USEC);
	fate.one_way_us = link->rtt_us / 2 + fate.queue_us;
	fate.marked = link->mark_above && wait_ns > link->mark_above * packet_ns;
	fate.ack_ns = link->busy_until_ns + (u64)link->rtt_us * NSEC_PER_USEC;
	if (slot_ns)
		fate.ack_ns = DIV_ROUND_UP_ULL(fate.ack_ns, slot_ns) * slot_ns;
	return fate;
}

#endif /* _MOUNTAIN_TESTS_LINK_H */

/* SPDX-License-Identifier: GPL-2.0-only */
/* How long lossy waits before it sends a packet again. */
#ifndef _MOUNTAIN_LOSSY_TIMERS_H
#define _MOUNTAIN_LOSSY_TIMERS_H

#include <linux/minmax.h>
#include <linux/types.h>

#define LOSSY_RTO_MIN_US	100000U
#define LOSSY_RTO_CAP_US	600000U
/* Unanswered tries are at least this far apart, which is four packets a second. */
#define LOSSY_RETRY_US		250000U
/* With 30% loss each way, one packet in 200 goes unanswered this often. */
#define LOSSY_QUICK_TRIES	8U
#define LOSSY_DEAD_PATH_US	3000000U

/* The cap gives way where it would be under one and a half RTTs. */
static inline u32 lossy_rto_us(u32 srtt_us, u32 variation_us)
{
	return min_t(u64, (u64)srtt_us + max(variation_us, LOSSY_RTO_MIN_US),
		     max(LOSSY_RTO_CAP_US, srtt_us + srtt_us / 2));
}

/* The wait after a timeout, when @unanswered tries before it drew no ACK. */
static inline u32 lossy_retry_us(u32 rto_us, u32 unanswered)
{
	u32 doublings = clamp(unanswered, LOSSY_QUICK_TRIES, LOSSY_QUICK_TRIES + 4) -
			LOSSY_QUICK_TRIES;

	return min_t(u64, (u64)max(rto_us, LOSSY_RETRY_US) << doublings,
		     max(rto_us, LOSSY_DEAD_PATH_US));
}

#endif /* _MOUNTAIN_LOSSY_TIMERS_H */

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _MOUNTAIN_GOVERNOR_H
#define _MOUNTAIN_GOVERNOR_H

#include <linux/bits.h>
#include <linux/limits.h>
#include <linux/types.h>

#define GOVERNOR_NO_LIMIT	U32_MAX
#define GOVERNOR_MIN_PACKETS	4

enum governor_mode {
	GOVERNOR_OPEN,		/* no queue seen lately */
	GOVERNOR_HOLD,		/* the window keeps the queue short */
	GOVERNOR_YIELD,		/* someone else fills the queue */
};

/* What a sample led to, as a mask. */
enum governor_event {
	GOVERNOR_EPOCH		= BIT(0),	/* the figures below are new */
	GOVERNOR_ENGAGED	= BIT(1),
	GOVERNOR_DRAINED	= BIT(2),	/* a test saw the queue empty */
	GOVERNOR_LONGER_PATH	= BIT(3),
	GOVERNOR_RIVAL		= BIT(4),
	GOVERNOR_CALM		= BIT(5),
};

struct governor_sample {
	u64 now_us;
	u32 bytes;		/* newly delivered */
	u32 mss;
	u32 committed;		/* bytes that the sender has out, or may send regardless */
	u32 rtt_us;		/* 0 if there is no sample */
	u32 one_way_us;		/* with @rtt_us: the data's delay plus any constant; wraps */
	bool has_one_way;
	bool app_limited;
};

struct mountain_governor {
	/* Touched by every sample */
	u64 last_us;
	u64 epoch_start_us;
	u64 epoch_bytes;
	u64 epoch_bunch_sum;
	u64 epoch_rtt_sum_us;
	s64 epoch_one_way_sum_us;
	u32 epoch_samples;
	u32 epoch_rtt_us;	/* lowest */
	s32 epoch_one_way_us;	/* lowest, above the base */
	u32 epoch_length_us;
	u32 limit;		/* the output: bytes in flight */
	u8 mode;
	u8 test;
	bool epoch_has_one_way;

	/* The path */
	bool has_one_way;
	u8 clock_faults;
	u32 base_rtt_us;
	u32 base_one_way_us;
	u32 lift_us;		/* delay above the base that is not ours */
	u32 trusted_lift_us;	/* before the last failed test */
	u32 jitter_us;
	u32 reserve_us;
	u64 peak_rate;

	/* The last epoch. Rates are in bytes per second. */
	u64 rate;
	u64 prev_rate;
	u32 rtt_us;
	u32 queue_us;
	u32 fit;		/* the window that fills the path at @rate */
	bool congested;		/* the queue was over its target */

	/* Control */
	u32 window;
	u32 boost;		/* growth per round trip while there is no queue */
	u32 good_window;	/* at the last test that passed */
	u64 queue_seen_us;
	u64 clear_seen_us;

	/* Tests */
	u64 next_test_us;
	u64 test_until_us;
	u8 passes;
	u32 test_window;
	u32 test_low_us;
	u32 test_high_us;
	u32 yield_queue_us;
	u8 flat_tests;
	bool probation;
	bool skip_test;
};

extern int P[8];
void mountain_governor_init(struct mountain_governor *gov, u64 now_us, u32 rtt_us);
u32 mountain_governor_update(struct mountain_governor *gov, const struct governor_sample *sample);

#endif /* _MOUNTAIN_GOVERNOR_H */

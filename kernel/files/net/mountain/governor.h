/* SPDX-License-Identifier: GPL-2.0-only */
/* The governor: the window that fills a path and leaves its queue short.
 *
 * It steers the window so that the flow keeps a few packets queued, which is
 * enough to see at once when capacity rises. Any such controller starves when
 * the delay is not its own, so the governor tests that, about once a second:
 *
 *   DIP     Send a little less than the path holds, and
 *   WATCH   see whether the queue empties. It usually does. Otherwise
 *   DRAIN   follow the delivery rate down, and if the delay still stays,
 *   JUDGE   it is not ours. A steady delay is a longer path: accept it. One
 *           that moves, or comes back, is a rival's queue: let go.
 *
 *   OPEN --queue--> HOLD --rival--> YIELD
 *     ^--no queue---' ^--a test drains it--'
 *
 * Tests fall on multiples of a power of two of the clock, so all of a host's
 * flows dip together. That empties the queue they share, and shows flows that
 * started late the path's true RTT.
 */
#ifndef _MOUNTAIN_GOVERNOR_H
#define _MOUNTAIN_GOVERNOR_H

#include <linux/bits.h>
#include <linux/limits.h>

#include "governor/meter.h"

#define GOVERNOR_NO_LIMIT	U32_MAX
#define GOVERNOR_MIN_PACKETS	4	/* and two during a test */

enum governor_mode {
	GOVERNOR_OPEN,		/* no queue seen lately, and no limit */
	GOVERNOR_HOLD,		/* the limit keeps the queue short */
	GOVERNOR_YIELD,		/* the limit stays just out of the flow's reach */
};

enum governor_test {
	GOVERNOR_NO_TEST,
	GOVERNOR_WATCH,
	GOVERNOR_DIP,		/* from here on, the test sets the limit */
	GOVERNOR_DRAIN,
	GOVERNOR_JUDGE,
};

/* What a sample led to, as a mask. */
enum governor_event {
	GOVERNOR_EPOCH		= BIT(0),	/* the meter's figures are new */
	GOVERNOR_ENGAGED	= BIT(1),
	GOVERNOR_DRAINED	= BIT(2),	/* the queue was seen to be ours */
	GOVERNOR_LONGER_PATH	= BIT(3),
	GOVERNOR_RIVAL		= BIT(4),
	GOVERNOR_CALM		= BIT(5),
};

struct mountain_governor {
	u32 limit;		/* the output: bytes in flight */
	u8 mode;
	u8 test;
	bool congested;		/* the last epoch's queue was over its target */
	bool skip_test;		/* the queue has been empty without one */
	u64 next_test_us;
	u64 queue_seen_us;
	struct mountain_meter meter;

	u32 window;		/* the limit between tests */
	u32 boost;		/* extra growth while there is no queue */
	u32 good_window;	/* at the last test that passed */
	u32 trusted_lift_us;	/* the part of the meter's lift that later tests bore out */
	u32 new_lift_us;	/* the lift as it was accepted, until it is trusted */
	u64 overflow_us;	/* the last loss at a long queue, or 0 */
	u64 held_us;		/* when it last began to hold */
	u64 clear_seen_us;	/* when there was last no sign of a rival */

	u64 test_until_us;
	u64 test_deadline_us;
	u64 test_rate;		/* when the test began */
	u64 failed_us;		/* since when tests have failed, or 0 */
	u32 test_window;
	u32 test_queue_us;	/* when the test began */
	u32 test_base_us;	/* likewise */
	u32 test_low_us;	/* of the queue */
	u32 test_low_rtt_us;	/* of each epoch's floor, while judging */
	u32 test_high_rtt_us;
	u32 last_left_us;	/* of the queue, after the previous test while yielding */
	u8 flat_tests;		/* in a row that left the same */
	u8 young;		/* tests until its base is free of other flows' queue */
	bool in_step;		/* the test began at a full tick, with every flow's */
	bool alone;		/* it began at no tick at all */
	u8 passes;		/* since the last failed test */
	bool probation;		/* a rival has only just seemed to leave */
};

void mountain_governor_init(struct mountain_governor *gov, u64 now_us, u32 rtt_us);
u32 mountain_governor_update(struct mountain_governor *gov, const struct mountain_sample *sample);
void mountain_governor_cut(struct mountain_governor *gov, u32 mss);

#endif /* _MOUNTAIN_GOVERNOR_H */

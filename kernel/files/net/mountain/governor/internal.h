/* SPDX-License-Identifier: GPL-2.0-only */
/* What the governor's own files share. */
#ifndef _MOUNTAIN_GOVERNOR_INTERNAL_H
#define _MOUNTAIN_GOVERNOR_INTERNAL_H

#include "../governor.h"

/* A flow queues the square root of the packets that it delivers in this time.
 * Slower flows thus tolerate more delay, and gain on faster ones until all are
 * equal, whatever their RTTs; the total grows only as the root of their number.
 */
#define SHARE_US		6000

/* Tests that a new flow must pass before its base counts as free of others' queue. */
#define YOUNG_PASSES		2

/* steer.c: volumes are bytes */
u32 steer_target(const struct mountain_meter *meter, u32 mss);
u32 steer_queued(const struct mountain_meter *meter);
u32 steer_pipe(const struct mountain_meter *meter, u64 rate);
u32 steer_fit(const struct mountain_meter *meter, u32 mss);
void steer_set(struct mountain_governor *gov, u64 window, u32 mss);
void steer_shrink(struct mountain_governor *gov, u32 queued, u32 target, u32 mss);
void steer_grow(struct mountain_governor *gov, u32 queued, u32 target, u32 mss);

/* queue_test.c: those that return u32 return governor events */
u64 qtest_period_us(const struct mountain_governor *gov);
void qtest_schedule(struct mountain_governor *gov, u64 after_us);
u32 qtest_hold(struct mountain_governor *gov, u64 now_us, bool probation);
u32 qtest_let_go(struct mountain_governor *gov, u64 now_us);
u32 qtest_end(struct mountain_governor *gov, u64 now_us, u32 events);
u32 qtest_epoch(struct mountain_governor *gov, const struct mountain_sample *sample);
u32 qtest_clock(struct mountain_governor *gov, const struct mountain_sample *sample);
void qtest_watch_collapse(struct mountain_governor *gov, const struct mountain_sample *sample,
			  u32 excess);
bool qtest_rival_backed_off(struct mountain_governor *gov, const struct mountain_sample *sample);
bool qtest_rebase(struct mountain_governor *gov, const struct mountain_sample *sample);

#endif /* _MOUNTAIN_GOVERNOR_INTERNAL_H */

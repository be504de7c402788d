// SPDX-License-Identifier: GPL-2.0-only
/* Test whose queue it is, and hold or let go accordingly. ../governor.h has the overview. */
#include <linux/log2.h>
#include <linux/math.h>

#include "internal.h"

/* A dip costs an eighth of 1.5 round trips: under 2% if it is this rare. */
#define TEST_PERIOD_RTTS	12
#define TEST_PERIOD_SHIFT	20	/* and at most once a second */
#define YIELD_PERIOD_SHIFT	22	/* beside a rival it costs two whole round trips */
#define BIND_RTTS		16	/* for a window to close, or the test is given up */
#define YOUNG_DIPS		4	/* per test period */
#define LATE_RTTS		2	/* after its tick, a test can no longer be joined */
#define GRACE_US		USEC_PER_SEC	/* time for several of those */
#define JUDGE_RTTS		3
#define TRUST_PASSES		3	/* until the base, or a longer path, is believed */
#define OVERFLOW_RTTS		4	/* losses closer than this are one overflow */
#define OVERFLOW_PERIODS	8	/* overflows further apart are unrelated */
#define FLAT_TESTS		2	/* until a supposed rival is taken for a longer path */

u64 qtest_period_us(const struct mountain_governor *gov)
{
	int shift = ilog2((u64)meter_empty_rtt_us(&gov->meter) * TEST_PERIOD_RTTS) + 1;

	return BIT_ULL(max(shift, gov->mode == GOVERNOR_YIELD ? YIELD_PERIOD_SHIFT :
								TEST_PERIOD_SHIFT));
}

void qtest_schedule(struct mountain_governor *gov, u64 after_us)
{
	u64 period_us = qtest_period_us(gov);

	/* Flows that start one after another each take the last one's queue for
	 * part of the path. So a young flow also dips in between, except on
	 * paths so long that it would stay young, and slow, for a long time.
	 */
	if (gov->mode == GOVERNOR_HOLD && gov->young && period_us <= BIT_ULL(TEST_PERIOD_SHIFT + 1))
		period_us /= YOUNG_DIPS;
	gov->next_test_us = (after_us | (period_us - 1)) + 1;
	gov->skip_test = false;
}

u32 qtest_hold(struct mountain_governor *gov, u64 now_us, bool probation)
{
	gov->mode = GOVERNOR_HOLD;
	gov->good_window = gov->window;
	gov->boost = 0;
	gov->passes = 0;
	gov->failed_us = 0;
	gov->probation = probation;
	gov->held_us = now_us;
	gov->queue_seen_us = now_us;
	gov->clear_seen_us = now_us;
	qtest_schedule(gov, now_us);
	return GOVERNOR_ENGAGED;
}

u32 qtest_let_go(struct mountain_governor *gov, u64 now_us)
{
	gov->mode = GOVERNOR_YIELD;
	gov->meter.lift_us = gov->trusted_lift_us;
	gov->window = max(gov->window, gov->good_window);
	gov->flat_tests = 0;
	gov->new_lift_us = 0;
	gov->young = 0;
	/* Join a test that has just begun: one flow left yielding undoes it for all. */
	qtest_schedule(gov, now_us - min(now_us, (u64)LATE_RTTS * gov->meter.rtt_us));
	return GOVERNOR_RIVAL;
}

/* The queue that counts as none: noise, jitter, a packet's time on the link,
 * and what a governor on another host, whose tests are not ours, would keep.
 */
static u32 tolerance_us(const struct mountain_meter *meter, u32 mss)
{
	u32 packet_us = min_t(u64, div64_u64((u64)mss * USEC_PER_SEC, meter->peak_rate ?: 1),
			      METER_MAX_US);

	return NOISE_US + 2 * meter->jitter_us + packet_us + int_sqrt64((u64)packet_us * SHARE_US);
}

/* What is in flight less what is queued. A lift is tested until it is trusted. */
static u32 unqueued_bytes(const struct mountain_governor *gov)
{
	const struct mountain_meter *meter = &gov->meter;
	u32 queue_us = meter->queue_us + meter->lift_us - gov->trusted_lift_us;
	u64 used = min(meter_used(meter), gov->window);

	return div_u64(used * (meter->rtt_us - min(queue_us, meter->rtt_us)), meter->rtt_us);
}

static void start_test(struct mountain_governor *gov, enum governor_test test,
		       const struct mountain_sample *sample)
{
	struct mountain_meter *meter = &gov->meter;
	u32 window = unqueued_bytes(gov), rtt_us;

	if (gov->mode == GOVERNOR_HOLD) {
		window -= min(window, max(window / (gov->young ? 4 : 8), sample->mss));
		rtt_us = meter_empty_rtt_us(meter) + tolerance_us(meter, sample->mss);
		gov->test_until_us = sample->now_us + min(rtt_us, meter->rtt_us) * 3 / 2;
	} else {
		/* Long enough for every yielding flow of this host to have drained. */
		gov->test_until_us = sample->now_us + 2ULL * meter->rtt_us;
	}
	if (test == GOVERNOR_DRAIN && !gov->failed_us)
		gov->failed_us = sample->now_us;
	gov->test = test;
	gov->test_rate = meter_recent_rate(meter);
	gov->test_queue_us = meter->queue_us;
	gov->test_base_us = meter->base_rtt_us;
	gov->test_deadline_us = gov->test_until_us + (u64)BIND_RTTS * meter->rtt_us;
	gov->test_window = max(window, 2 * sample->mss);
	gov->test_low_us = meter->queue_us;
	meter->length_us = meter_epoch_us(meter);
}

static bool base_fell(const struct mountain_meter *meter)
{
	return meter->base_fall_us > NOISE_US + meter->jitter_us / 2;
}

/* A flow that started behind a queue took it for part of the path. If the test
 * shows a shorter one, dip further, or this flow would keep that queue alive.
 */
static void follow_base_down(struct mountain_governor *gov, const struct mountain_sample *sample)
{
	const struct mountain_meter *meter = &gov->meter;
	u32 window = meter_bytes(gov->test_rate, meter_empty_rtt_us(meter));

	gov->test_window = max(min(gov->test_window, window - window / 4), 2 * sample->mss);
	gov->test_until_us = max(gov->test_until_us, sample->now_us + meter->floor_us * 3 / 2);
	steer_set(gov, min(gov->window, window + steer_target(meter, sample->mss)), sample->mss);
	if (gov->test == GOVERNOR_WATCH)
		gov->test = GOVERNOR_DIP;
}

/* Only a @clean pass, which left next to nothing, at a full tick earns trust. */
static u32 pass_test(struct mountain_governor *gov, bool clean)
{
	gov->failed_us = 0;
	if (gov->young && gov->in_step)
		gov->young--;
	if (gov->passes < TRUST_PASSES && !(clean && gov->in_step))
		return GOVERNOR_DRAINED;
	if (gov->passes < TRUST_PASSES) {
		gov->passes++;
	} else {
		gov->trusted_lift_us = gov->meter.lift_us;
		gov->new_lift_us = 0;
		gov->probation = false;
	}
	if (!gov->probation)
		gov->good_window = gov->window;
	return GOVERNOR_DRAINED;
}

/* A delay too small to fail a test still slows a fast flow down. If the dip
 * did nothing to it, it is no queue of ours.
 */
static void accept_small_rise(struct mountain_governor *gov)
{
	u32 left_us = gov->test_low_us;

	if (gov->passes >= TRUST_PASSES && left_us > NOISE_US / 4 + 2 * gov->meter.jitter_us &&
	    gov->test_queue_us < left_us + left_us / 4)
		gov->meter.lift_us += left_us;
}

static u32 judge_while_holding(struct mountain_governor *gov, u64 now_us, u32 tolerance)
{
	u32 range_us = gov->test_high_rtt_us - gov->test_low_rtt_us;

	/* No queue of a rival's jumps about like this; a fading radio link does. */
	if (range_us > gov->test_low_us) {
		gov->failed_us = 0;
		return 0;
	}
	/* Many governors together keep this much, and none of them dipped with us.
	 * Our share has shrunk because there are more of them. But a rival in a
	 * short buffer keeps no more either: first give it time to overflow.
	 */
	if (gov->alone && gov->test_low_us <= 3 * tolerance) {
		gov->failed_us = 0;
		if (gov->probation && now_us - gov->held_us < BIT_ULL(YIELD_PERIOD_SHIFT))
			return 0;
		gov->good_window = gov->window;
		gov->probation = false;
		return 0;
	}
	/* A rival can hold still for a while, but paths rarely change twice in a row. */
	if (range_us > tolerance / 2 || gov->passes < TRUST_PASSES) {
		/* The host's own new flows make a queue too, until they join a test. */
		bool lasting = now_us - gov->failed_us > GRACE_US;

		return lasting || (gov->probation && gov->in_step) ? qtest_let_go(gov, now_us) : 0;
	}
	gov->trusted_lift_us = gov->meter.lift_us;
	gov->meter.lift_us += gov->test_low_us;
	gov->new_lift_us = gov->meter.lift_us;
	gov->window = max(gov->window, gov->good_window);
	gov->passes = 0;
	gov->failed_us = 0;
	return GOVERNOR_LONGER_PATH;
}

static u32 judge_while_yielding(struct mountain_governor *gov, u64 now_us, u32 tolerance, u32 mss)
{
	u32 left_us = gov->test_low_us, events = GOVERNOR_DRAINED;
	u64 share;

	/* Taking our share out of a rival's queue also shows a lower base, if the
	 * rival was there first. A queue that was all ours falls much further.
	 */
	if (gov->test_base_us - gov->meter.base_rtt_us > tolerance &&
	    gov->meter.base_rtt_us > (gov->test_base_us + gov->test_queue_us) / 3)
		return 0;
	/* Some flows may have been slower to drain; they have by now. */
	if (left_us > max(tolerance / 2, gov->test_queue_us / 8)) {
		bool flat = abs_diff(left_us, gov->last_left_us) <= NOISE_US + gov->meter.jitter_us;

		gov->last_left_us = left_us;
		gov->flat_tests = flat ? gov->flat_tests + 1 : 0;
		if (gov->flat_tests < FLAT_TESTS)
			return 0;
		gov->meter.lift_us += left_us;
		gov->trusted_lift_us = gov->meter.lift_us;
		events = GOVERNOR_LONGER_PATH;
	}
	/* Keep the share that the flow had before the test. */
	share = steer_pipe(&gov->meter, gov->test_rate);
	steer_set(gov, share + steer_target(&gov->meter, mss), mss);
	return events | qtest_hold(gov, now_us, true);
}

u32 qtest_end(struct mountain_governor *gov, u64 now_us, u32 events)
{
	gov->test = GOVERNOR_NO_TEST;
	gov->alone = false;
	gov->clear_seen_us = now_us;
	return events;
}

u32 qtest_epoch(struct mountain_governor *gov, const struct mountain_sample *sample)
{
	const struct mountain_meter *meter = &gov->meter;
	u32 mss = sample->mss, tolerance = tolerance_us(meter, mss);
	/* A base that no test has borne out may include a rival's queue: be stricter. */
	u32 passing_us = gov->passes < TRUST_PASSES ? tolerance / 2 + meter->jitter_us : tolerance;
	u64 now_us = sample->now_us;
	bool over;

	if (base_fell(meter)) {
		follow_base_down(gov, sample);
		return 0;
	}
	/* While others are still draining, wait for them. */
	if (gov->test == GOVERNOR_DRAIN && meter->queue_us + NOISE_US < gov->test_low_us)
		gov->test_until_us = max(gov->test_until_us, now_us + meter->floor_us);
	over = now_us >= gov->test_until_us;
	gov->test_low_us = min(gov->test_low_us, meter->queue_us);
	gov->test_low_rtt_us = min(gov->test_low_rtt_us, meter->floor_us);
	gov->test_high_rtt_us = max(gov->test_high_rtt_us, meter->floor_us);

	if (gov->test == GOVERNOR_DIP || (gov->test == GOVERNOR_WATCH && !over))
		return 0;
	if (gov->test == GOVERNOR_WATCH) {
		if (gov->test_low_us > passing_us) {
			start_test(gov, GOVERNOR_DRAIN, sample);
			return 0;
		}
		accept_small_rise(gov);
		return qtest_end(gov, now_us, pass_test(gov, gov->test_low_us <= tolerance / 4));
	}

	if (gov->mode == GOVERNOR_YIELD) {
		if (over)
			return qtest_end(gov, now_us,
					 judge_while_yielding(gov, now_us, tolerance, mss));
	} else if (meter->queue_us <= passing_us) {
		u32 needed = max(2 * gov->test_window, steer_fit(meter, mss));

		steer_set(gov, min(gov->window, needed), mss);
		return qtest_end(gov, now_us, pass_test(gov, gov->test_low_us <= tolerance / 4));
	} else if (over && gov->test == GOVERNOR_JUDGE) {
		return qtest_end(gov, now_us, judge_while_holding(gov, now_us, tolerance));
	} else if (over) {
		gov->test = GOVERNOR_JUDGE;
		gov->test_low_us = meter->queue_us;
		gov->test_low_rtt_us = meter->floor_us;
		gov->test_high_rtt_us = meter->floor_us;
		gov->test_until_us = now_us + (u64)JUDGE_RTTS * meter->rtt_us;
	}
	gov->test_window = max(min(gov->test_window, unqueued_bytes(gov)), 2 * mss);
	return 0;
}

/* The parts of a test that go by the clock, so that flows keep in step. */
u32 qtest_clock(struct mountain_governor *gov, const struct mountain_sample *sample)
{
	const struct mountain_meter *meter = &gov->meter;
	u64 now_us = sample->now_us;

	if (gov->test == GOVERNOR_DIP || gov->test == GOVERNOR_DRAIN) {
		/* Its time counts only once the sender is bound by it. */
		if (sample->committed > gov->test_window + gov->test_window / 8 + 2 * sample->mss)
			gov->test_until_us = max(gov->test_until_us,
						 now_us + meter_empty_rtt_us(meter));
		if (gov->test_until_us > gov->test_deadline_us)
			return qtest_end(gov, now_us, 0);
		if (gov->test == GOVERNOR_DIP && now_us >= gov->test_until_us) {
			gov->test = GOVERNOR_WATCH;
			gov->test_until_us = now_us + meter->rtt_us;
		}
	} else if (gov->test == GOVERNOR_NO_TEST && now_us >= gov->next_test_us) {
		/* A new flow may take others' queue for the empty path, so it always dips. */
		if (gov->skip_test && gov->passes >= TRUST_PASSES) {
			qtest_schedule(gov, now_us);
			return pass_test(gov, true);
		}
		gov->in_step = !(gov->next_test_us & (qtest_period_us(gov) - 1));
		if (now_us - gov->next_test_us <= (u64)LATE_RTTS * meter->rtt_us)
			start_test(gov, gov->mode == GOVERNOR_HOLD ? GOVERNOR_DIP : GOVERNOR_DRAIN,
				   sample);
		qtest_schedule(gov, now_us + meter->rtt_us);
	}
	return 0;
}

/* Do not wait for the next test if the window is collapsing to no effect. Other
 * governors keep the queue near our own target, so only @excess over it counts.
 */
void qtest_watch_collapse(struct mountain_governor *gov, const struct mountain_sample *sample,
			  u32 excess)
{
	const struct mountain_meter *meter = &gov->meter;
	u64 now_us = sample->now_us;

	if ((gov->window > gov->good_window / 2 && !gov->failed_us && !gov->probation) ||
	    excess <= meter_bytes(meter->rate, tolerance_us(meter, sample->mss))) {
		gov->clear_seen_us = now_us;
	} else if (now_us - gov->clear_seen_us > 2ULL * meter->rtt_us) {
		gov->in_step = false;
		gov->alone = true;
		start_test(gov, GOVERNOR_DRAIN, sample);
	}
}

/* A rival in a short buffer backs off too often for a test to catch its queue.
 * It gives itself away by overflowing the buffer again and again, which no
 * governor does, or by taking away a delay that was accepted as a longer path.
 */
bool qtest_rival_backed_off(struct mountain_governor *gov, const struct mountain_sample *sample)
{
	const struct mountain_meter *meter = &gov->meter;
	u32 queue_us = max(meter->queue_us, meter->prev_queue_us) + meter->lift_us;
	u64 since_us = sample->now_us - gov->overflow_us;
	bool again;

	if (gov->new_lift_us && meter->lift_us < gov->new_lift_us / 2 && !gov->test)
		return true;
	if (!meter->loss)
		return false;
	if (queue_us <= gov->trusted_lift_us + tolerance_us(meter, sample->mss) * 3 / 2) {
		if (since_us > OVERFLOW_RTTS * (u64)meter->rtt_us)
			gov->overflow_us = 0; /* this path loses packets without a queue */
		return false;
	}
	again = gov->overflow_us && since_us > OVERFLOW_RTTS * (u64)meter->rtt_us &&
		since_us < OVERFLOW_PERIODS * qtest_period_us(gov);
	gov->overflow_us = sample->now_us;
	return again || gov->probation;
}

/* Someone's test has shown a shorter path than we knew: join it. */
bool qtest_rebase(struct mountain_governor *gov, const struct mountain_sample *sample)
{
	if (!base_fell(&gov->meter))
		return false;
	gov->in_step = false;
	start_test(gov, GOVERNOR_DIP, sample);
	follow_base_down(gov, sample);
	return true;
}

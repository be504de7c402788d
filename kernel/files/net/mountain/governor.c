// SPDX-License-Identifier: GPL-2.0-only
/* Choose the window that keeps a flow's queue short. governor.h has the overview. */
#include <linux/export.h>
#include <linux/log2.h>
#include <linux/math.h>

#include "governor.h"

/* A flow queues the square root of the packets that it delivers in this time.
 * Slower flows thus tolerate more delay, and gain on faster ones until all are
 * equal, whatever their RTTs; the total grows only as the root of their number.
 */
#define SHARE_US		6000
/* TCP timestamps, offload bursts and scheduling blur a delay by about this much. */
#define NOISE_US		1000U

/* A dip costs an eighth of 1.5 round trips: under 2% if it is this rare. */
#define TEST_PERIOD_RTTS	12
#define TEST_PERIOD_SHIFT	20	/* and at most once a second */
#define YIELD_PERIOD_SHIFT	22	/* beside a rival it costs two whole round trips */
#define BIND_RTTS		16	/* for a window to close, or the test is given up */
#define JUDGE_RTTS		3
#define TRUST_PASSES		3	/* until the base, or a longer path, is believed */
#define OVERFLOW_RTTS		4	/* losses closer than this are one overflow */
#define OVERFLOW_PERIODS	8	/* overflows further apart are unrelated */
#define FLAT_TESTS		2	/* until a supposed rival is taken for a longer path */
/* Longer than the pauses of streamed video, whose every chunk would overshoot otherwise. */
#define CALM_US			(16 * USEC_PER_SEC)

/* The window */

/* Where packets come in bunches, the link runs dry unless the queue spans the gaps. */
static u32 target_bytes(const struct mountain_meter *meter, u32 mss)
{
	u32 share = int_sqrt64((u64)meter_bytes(meter->rate, SHARE_US) * mss);
	u32 bunching_us = meter->jitter_us - min(meter->jitter_us, 2 * NOISE_US);
	u32 slack_us = max(meter->jitter_us, NOISE_US / 2) + bunching_us * 3 / 4 +
		       meter->reserve_us;

	return max(share, mss + mss / 2) + meter_bytes(meter->rate, slack_us);
}

/* A fast flow's own bursts lower its floor, which would win it a larger share.
 * So spread of the size that bursts cause counts as queue.
 */
static u32 queued_bytes(const struct mountain_meter *meter)
{
	return meter_bytes(meter->rate,
			   meter->queue_us + min(meter->rtt_us - meter->floor_us, NOISE_US));
}

static u32 pipe_bytes(const struct mountain_meter *meter, u64 rate)
{
	return meter_bytes(rate, meter_empty_rtt_us(meter) + meter->jitter_us);
}

/* The window that fills the path, and the target queue, at the last epoch's rate. */
static u32 fit_bytes(const struct mountain_meter *meter, u32 mss)
{
	return pipe_bytes(meter, meter->rate) + target_bytes(meter, mss);
}

static void set_window(struct mountain_governor *gov, u64 window, u32 mss)
{
	gov->window = clamp_t(u64, window, GOVERNOR_MIN_PACKETS * mss, METER_MAX_BYTES);
}

/* Correct half of an error each round trip: its effect shows only a round trip later. */
static u32 step_bytes(const struct mountain_meter *meter, u32 error)
{
	return div_u64((u64)error * min(meter->elapsed_us, meter->rtt_us), meter->rtt_us) / 2;
}

/* Never below what the path holds, and at once to just above it. */
static void shrink(struct mountain_governor *gov, u32 queued, u32 target, u32 mss)
{
	const struct mountain_meter *meter = &gov->meter;
	u32 pipe = pipe_bytes(meter, meter_recent_rate(meter));
	u32 window = gov->window - min(gov->window, step_bytes(meter, queued - target));

	window = max(window, min(gov->window, pipe));
	set_window(gov, min_t(u64, window, (u64)pipe + pipe / 8 + target + 2 * mss), mss);
	gov->boost = 0;
}

/* Ever faster while the queue stays empty, but only as far as the flow follows. */
static void grow(struct mountain_governor *gov, u32 queued, u32 target, u32 mss)
{
	u64 step = step_bytes(&gov->meter, target - queued), used = meter_used(&gov->meter);
	bool empty = queued < target / 2;

	if (!empty)
		gov->boost = 0;
	step += gov->boost;
	if (gov->window > used + used / 8 + step + 2 * mss) {
		gov->boost = empty ? gov->boost / 2 + 1 : 0;
		return;
	}
	set_window(gov, gov->window + step, mss);
	if (empty)
		gov->boost = min_t(u64, 2 * step, gov->window / 2);
}

/* Modes */

static u64 test_period_us(const struct mountain_governor *gov)
{
	int shift = ilog2((u64)meter_empty_rtt_us(&gov->meter) * TEST_PERIOD_RTTS) + 1;

	return BIT_ULL(max(shift, gov->mode == GOVERNOR_YIELD ? YIELD_PERIOD_SHIFT :
								TEST_PERIOD_SHIFT));
}

static void schedule_test(struct mountain_governor *gov, u64 after_us)
{
	gov->next_test_us = (after_us | (test_period_us(gov) - 1)) + 1;
	gov->skip_test = false;
}

static u32 hold(struct mountain_governor *gov, u64 now_us, bool probation)
{
	gov->mode = GOVERNOR_HOLD;
	gov->good_window = gov->window;
	gov->boost = 0;
	gov->passes = 0;
	gov->probation = probation;
	gov->queue_seen_us = now_us;
	gov->clear_seen_us = now_us;
	schedule_test(gov, now_us);
	return GOVERNOR_ENGAGED;
}

static u32 let_go(struct mountain_governor *gov, u64 now_us)
{
	gov->mode = GOVERNOR_YIELD;
	gov->meter.lift_us = gov->trusted_lift_us;
	gov->window = max(gov->window, gov->good_window);
	gov->flat_tests = 0;
	gov->new_lift_us = 0;
	schedule_test(gov, now_us);
	return GOVERNOR_RIVAL;
}

static u32 calm_down(struct mountain_governor *gov)
{
	gov->mode = GOVERNOR_OPEN;
	gov->test = GOVERNOR_NO_TEST;
	gov->window = GOVERNOR_NO_LIMIT;
	gov->new_lift_us = 0;
	return GOVERNOR_CALM;
}

/* Tests */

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
		window -= min(window, max(window / 8, sample->mss));
		rtt_us = meter_empty_rtt_us(meter) + tolerance_us(meter, sample->mss);
		gov->test_until_us = sample->now_us + min(rtt_us, meter->rtt_us) * 3 / 2;
	} else {
		/* Long enough for every yielding flow of this host to have drained. */
		gov->test_until_us = sample->now_us + 2ULL * meter->rtt_us;
	}
	gov->test = test;
	gov->test_deadline_us = gov->test_until_us + (u64)BIND_RTTS * meter->rtt_us;
	gov->test_window = max(window, 2 * sample->mss);
	gov->test_low_us = U32_MAX;
	meter->length_us = meter_epoch_us(meter);
}

static u32 pass_test(struct mountain_governor *gov)
{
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

static u32 judge_while_holding(struct mountain_governor *gov, u64 now_us, u32 tolerance)
{
	u32 range_us = gov->test_high_rtt_us - gov->test_low_rtt_us;

	/* No queue of a rival's jumps about like this; a fading radio link does. */
	if (range_us > gov->test_low_us)
		return 0;
	/* A rival can hold still for a while, but paths rarely change twice in a row. */
	if (range_us > tolerance / 2 || gov->passes < TRUST_PASSES)
		return let_go(gov, now_us);
	gov->trusted_lift_us = gov->meter.lift_us;
	gov->meter.lift_us += gov->test_low_us;
	gov->new_lift_us = gov->meter.lift_us;
	gov->window = max(gov->window, gov->good_window);
	gov->passes = 0;
	return GOVERNOR_LONGER_PATH;
}

static u32 judge_while_yielding(struct mountain_governor *gov, u64 now_us, u32 tolerance, u32 mss)
{
	u32 left_us = gov->test_low_us, events = GOVERNOR_DRAINED;

	if (left_us > tolerance / 2) {
		bool flat = abs_diff(left_us, gov->last_left_us) <= NOISE_US + gov->meter.jitter_us;

		gov->last_left_us = left_us;
		gov->flat_tests = flat ? gov->flat_tests + 1 : 0;
		if (gov->flat_tests < FLAT_TESTS)
			return 0;
		gov->meter.lift_us += left_us;
		gov->trusted_lift_us = gov->meter.lift_us;
		events = GOVERNOR_LONGER_PATH;
	}
	set_window(gov, max(gov->test_window, fit_bytes(&gov->meter, mss)), mss);
	return events | hold(gov, now_us, true);
}

static u32 end_test(struct mountain_governor *gov, u64 now_us, u32 events)
{
	gov->test = GOVERNOR_NO_TEST;
	gov->clear_seen_us = now_us;
	if (now_us + gov->meter.rtt_us >= gov->next_test_us)
		schedule_test(gov, now_us + gov->meter.rtt_us);
	return events;
}

static u32 test_epoch(struct mountain_governor *gov, const struct mountain_sample *sample)
{
	const struct mountain_meter *meter = &gov->meter;
	u32 mss = sample->mss, tolerance = tolerance_us(meter, mss);
	bool over = sample->now_us >= gov->test_until_us;
	u64 now_us = sample->now_us;

	gov->test_low_us = min(gov->test_low_us, meter->queue_us);
	gov->test_low_rtt_us = min(gov->test_low_rtt_us, meter->floor_us);
	gov->test_high_rtt_us = max(gov->test_high_rtt_us, meter->floor_us);

	if (gov->test == GOVERNOR_DIP || (gov->test == GOVERNOR_WATCH && !over))
		return 0;
	if (gov->test == GOVERNOR_WATCH) {
		if (gov->test_low_us <= tolerance)
			return end_test(gov, now_us, pass_test(gov));
		start_test(gov, GOVERNOR_DRAIN, sample);
		return 0;
	}

	if (gov->mode == GOVERNOR_YIELD) {
		if (over || meter->queue_us <= tolerance / 2)
			return end_test(gov, now_us,
					judge_while_yielding(gov, now_us, tolerance, mss));
	} else if (meter->queue_us <= tolerance) {
		u32 needed = max(2 * gov->test_window, fit_bytes(meter, mss));

		set_window(gov, min(gov->window, needed), mss);
		return end_test(gov, now_us, pass_test(gov));
	} else if (over && gov->test == GOVERNOR_JUDGE) {
		return end_test(gov, now_us, judge_while_holding(gov, now_us, tolerance));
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
static u32 run_test_clock(struct mountain_governor *gov, const struct mountain_sample *sample)
{
	const struct mountain_meter *meter = &gov->meter;
	u64 now_us = sample->now_us;

	if (gov->test == GOVERNOR_DIP || gov->test == GOVERNOR_DRAIN) {
		/* Its time counts only once the sender is bound by it. */
		if (sample->committed > gov->test_window + gov->test_window / 8 + 2 * sample->mss)
			gov->test_until_us = max(gov->test_until_us,
						 now_us + meter_empty_rtt_us(meter));
		if (gov->test_until_us > gov->test_deadline_us)
			return end_test(gov, now_us, 0);
		if (gov->test == GOVERNOR_DIP && now_us >= gov->test_until_us) {
			gov->test = GOVERNOR_WATCH;
			gov->test_until_us = now_us + meter->rtt_us;
		}
	} else if (gov->test == GOVERNOR_NO_TEST && now_us >= gov->next_test_us) {
		/* A new flow may take others' queue for the empty path, so it always dips. */
		if (gov->skip_test && gov->passes >= TRUST_PASSES) {
			schedule_test(gov, now_us);
			return pass_test(gov);
		}
		if (now_us - gov->next_test_us > 2ULL * meter->rtt_us)
			schedule_test(gov, now_us); /* it was idle, and the others are done */
		else
			start_test(gov, gov->mode == GOVERNOR_HOLD ? GOVERNOR_DIP : GOVERNOR_DRAIN,
				   sample);
	}
	return 0;
}

/* Between tests */

/* Do not wait for the next test if the window is collapsing to no effect. */
static u32 watch_for_rival(struct mountain_governor *gov, const struct mountain_sample *sample,
			   u32 excess)
{
	const struct mountain_meter *meter = &gov->meter;
	/* Other governors keep the queue near our own target, so that much is no sign. */
	bool suspect = excess > meter_bytes(meter->rate, tolerance_us(meter, sample->mss));

	if (gov->probation) {
		/* A rival takes what we give up so gradually that no queue shows. Stand
		 * firm instead: only a rival would then push the queue past its target.
		 */
		u32 least = gov->good_window - gov->good_window / 8;

		suspect &= gov->window <= least;
		gov->window = max(gov->window, least);
	} else {
		suspect &= gov->window <= gov->good_window / 2;
	}
	if (!suspect)
		gov->clear_seen_us = sample->now_us;
	if (sample->now_us - gov->clear_seen_us <= 2ULL * meter->rtt_us)
		return 0;
	if (gov->probation)
		return let_go(gov, sample->now_us);
	start_test(gov, GOVERNOR_DRAIN, sample);
	return 0;
}

/* A rival in a short buffer backs off too often for a test to catch its queue.
 * It gives itself away by overflowing the buffer again and again, which no
 * governor does, or by taking away a delay that was accepted as a longer path.
 */
static bool rival_backed_off(struct mountain_governor *gov, const struct mountain_sample *sample)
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
		since_us < OVERFLOW_PERIODS * test_period_us(gov);
	gov->overflow_us = sample->now_us;
	return again || gov->probation;
}

static u32 steady_epoch(struct mountain_governor *gov, const struct mountain_sample *sample)
{
	struct mountain_meter *meter = &gov->meter;
	u32 mss = sample->mss, used = meter_used(meter), queued, target;
	u64 now_us = sample->now_us;

	/* A flow this light makes no queue, and must keep its window for its next burst. */
	if (used <= GOVERNOR_MIN_PACKETS * mss && 2 * used + 2 * mss < gov->window) {
		gov->clear_seen_us = now_us;
		schedule_test(gov, now_us);
		return 0;
	}
	if (gov->mode != GOVERNOR_OPEN)
		mountain_meter_learn_jitter(meter);

	if (gov->mode == GOVERNOR_YIELD) {
		/* A receiver cannot take back a window, so the next test needs it near. */
		set_window(gov, max(gov->window - gov->window / 8, used + used / 4 + 4 * mss), mss);
		meter->length_us = max(meter->length_us, meter->rtt_us);
		gov->queue_seen_us = now_us;
		return 0;
	}

	queued = queued_bytes(meter);
	target = target_bytes(meter, mss);
	gov->congested = queued > target;
	if (gov->congested)
		shrink(gov, queued, target, mss);
	if (gov->mode == GOVERNOR_OPEN)
		return gov->congested ? hold(gov, now_us, false) : 0;
	if (!gov->congested)
		grow(gov, queued, target, mss);

	if (queued >= target / 2)
		gov->queue_seen_us = now_us;
	else if (meter_bytes(meter->rate, meter->queue_us) < target / 4 &&
		 gov->next_test_us - now_us < test_period_us(gov) / 2)
		gov->skip_test = true;
	return watch_for_rival(gov, sample, queued - min(queued, target));
}

/* @rtt_us is the lowest known, or else 0 or U32_MAX. */
void mountain_governor_init(struct mountain_governor *gov, u64 now_us, u32 rtt_us)
{
	*gov = (struct mountain_governor){
		.limit	= GOVERNOR_NO_LIMIT,
		.window	= GOVERNOR_NO_LIMIT,
	};
	mountain_meter_init(&gov->meter, now_us, rtt_us);
}
EXPORT_SYMBOL_GPL(mountain_governor_init);

/* Returns a mask of enum governor_event. */
u32 mountain_governor_update(struct mountain_governor *gov, const struct mountain_sample *sample)
{
	u32 events = 0;

	switch (mountain_meter_add(&gov->meter, sample)) {
	case METER_MEASURING:
		break;
	case METER_PAUSE:
		gov->test = GOVERNOR_NO_TEST;
		gov->clear_seen_us = sample->now_us;
		if (sample->now_us >= gov->next_test_us)
			schedule_test(gov, sample->now_us);
		break;
	case METER_EPOCH:
		gov->trusted_lift_us = min(gov->trusted_lift_us, gov->meter.lift_us);
		gov->congested = false;
		if (gov->mode == GOVERNOR_HOLD && rival_backed_off(gov, sample))
			events = end_test(gov, sample->now_us, let_go(gov, sample->now_us));
		else
			events = gov->test ? test_epoch(gov, sample) : steady_epoch(gov, sample);
		events |= GOVERNOR_EPOCH;
		break;
	}
	if (gov->mode == GOVERNOR_OPEN)
		return events;

	/* This also frees a flow whose peer has stopped giving usable samples. */
	if (sample->now_us - gov->queue_seen_us > CALM_US + 16ULL * gov->meter.rtt_us)
		events |= calm_down(gov);
	else
		events |= run_test_clock(gov, sample);
	gov->limit = gov->test >= GOVERNOR_DIP ? gov->test_window : gov->window;
	return events;
}
EXPORT_SYMBOL_GPL(mountain_governor_update);

/* Believe the last epoch's rate alone, without waiting for the next to confirm it. */
void mountain_governor_cut(struct mountain_governor *gov, u32 mss)
{
	set_window(gov, min(gov->window, fit_bytes(&gov->meter, mss)), mss);
	gov->limit = min(gov->limit, gov->window);
}
EXPORT_SYMBOL_GPL(mountain_governor_cut);

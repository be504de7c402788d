// SPDX-License-Identifier: GPL-2.0-only
/* Take each sample to the meter, then to a test or the control law. */
#include <linux/export.h>

#include "internal.h"

/* Longer than the pauses of streamed video, whose every chunk would overshoot otherwise. */
#define CALM_US			(16 * USEC_PER_SEC)

static u32 calm_down(struct mountain_governor *gov)
{
	gov->mode = GOVERNOR_OPEN;
	gov->test = GOVERNOR_NO_TEST;
	gov->window = GOVERNOR_NO_LIMIT;
	gov->new_lift_us = 0;
	/* These are learnt only while holding, and could keep it from ever holding again. */
	gov->meter.jitter_us = 0;
	gov->meter.reserve_us = 0;
	return GOVERNOR_CALM;
}

static u32 steady_epoch(struct mountain_governor *gov, const struct mountain_sample *sample)
{
	struct mountain_meter *meter = &gov->meter;
	u32 mss = sample->mss, used = meter_used(meter), queued, target;
	u64 now_us = sample->now_us;

	/* A flow this light makes no queue, and must keep its window for its next burst. */
	if (used <= GOVERNOR_MIN_PACKETS * mss && 2 * used + 2 * mss < gov->window) {
		gov->clear_seen_us = now_us;
		qtest_schedule(gov, now_us);
		return 0;
	}
	/* The next test was planned while the RTT was far longer. */
	if (gov->next_test_us > now_us + 2 * qtest_period_us(gov))
		qtest_schedule(gov, now_us);
	if (gov->mode == GOVERNOR_HOLD)
		mountain_meter_learn_jitter(meter);

	if (gov->mode == GOVERNOR_YIELD) {
		/* A receiver cannot take back a window, so the next test needs it near. */
		steer_set(gov, max(gov->window - gov->window / 8, used + used / 4 + 4 * mss), mss);
		meter->length_us = max(meter->length_us, meter->rtt_us);
		gov->queue_seen_us = now_us;
		return 0;
	}

	if (gov->mode == GOVERNOR_HOLD && qtest_rebase(gov, sample))
		return 0;

	queued = steer_queued(meter);
	target = steer_target(meter, mss);
	gov->congested = queued > target;
	if (gov->congested)
		steer_shrink(gov, queued, target, mss);
	if (gov->mode == GOVERNOR_OPEN)
		return gov->congested ? qtest_hold(gov, now_us, false) : 0;
	if (!gov->congested)
		steer_grow(gov, queued, target, mss);

	if (queued >= target / 2)
		gov->queue_seen_us = now_us;
	else if (meter_bytes(meter->rate, meter->queue_us) < target / 4 &&
		 gov->next_test_us - now_us < qtest_period_us(gov) / 2)
		gov->skip_test = true;

	/* A rival takes what we give up so gradually that no queue shows. Standing
	 * firm makes one that has not really left overflow the buffer, or fail a test.
	 */
	if (gov->probation)
		gov->window = max(gov->window, gov->good_window - gov->good_window / 8);
	qtest_watch_collapse(gov, sample, queued - min(queued, target));
	return 0;
}

/* @rtt_us is the lowest known, or else 0 or U32_MAX. */
void mountain_governor_init(struct mountain_governor *gov, u64 now_us, u32 rtt_us)
{
	*gov = (struct mountain_governor){
		.limit	= GOVERNOR_NO_LIMIT,
		.window	= GOVERNOR_NO_LIMIT,
		.young	= YOUNG_PASSES,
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
		qtest_end(gov, sample->now_us, 0);
		gov->failed_us = 0;
		if (sample->now_us >= gov->next_test_us)
			qtest_schedule(gov, sample->now_us);
		break;
	case METER_EPOCH:
		gov->trusted_lift_us = min(gov->trusted_lift_us, gov->meter.lift_us);
		gov->congested = false;
		if (gov->mode == GOVERNOR_HOLD && qtest_rival_backed_off(gov, sample))
			events = qtest_end(gov, sample->now_us, qtest_let_go(gov, sample->now_us));
		else
			events = gov->test ? qtest_epoch(gov, sample) : steady_epoch(gov, sample);
		events |= GOVERNOR_EPOCH;
		break;
	}
	if (gov->mode == GOVERNOR_OPEN)
		return events;

	/* This also frees a flow whose peer has stopped giving usable samples. */
	if (sample->now_us - gov->queue_seen_us > CALM_US + 16ULL * gov->meter.rtt_us)
		events |= calm_down(gov);
	else
		events |= qtest_clock(gov, sample);
	gov->limit = gov->test >= GOVERNOR_DIP ? gov->test_window : gov->window;
	return events;
}
EXPORT_SYMBOL_GPL(mountain_governor_update);

/* Believe the last epoch's rate alone, without waiting for the next to confirm it. */
void mountain_governor_cut(struct mountain_governor *gov, u32 mss)
{
	steer_set(gov, min(gov->window, steer_fit(&gov->meter, mss)), mss);
	gov->limit = min(gov->limit, gov->window);
}
EXPORT_SYMBOL_GPL(mountain_governor_cut);

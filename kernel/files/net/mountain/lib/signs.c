// SPDX-License-Identifier: GPL-2.0-only
/* Signs, seen without a dip, that a short queue costs speed. */
#include "dip.h"
#include "signs.h"
#include "steer.h"

#define MAX_RESERVE_US		100000U
#define RESERVE_FADE_US		(4U << 20)
#define SWING_US		(2U << 20)	/* a fall that lasts longer is a new capacity */
#define STEEP			3		/* a fall divides the rate by more */
#define SWINGS_US		(16U << 20)
#define FALL_QUEUE_US		50000U	/* more than flows on a short path do to each other */
#define SETTLED_EPOCHS		3	/* the rate also rises when a dip ends */
#define SHALLOW_US		16000U	/* no delay worth a loss of speed */

static bool has_just_fallen(const struct mountain_governor *gov, u64 now_us)
{
	return gov->signs.fell_us && now_us - gov->signs.fell_us < SWING_US;
}

/* The link had capacity and nothing to send. The more often, the longer the queue.
 * If that capacity had only just gone, it was wrong to follow it down so closely.
 */
static u32 ran_dry(struct mountain_governor *gov, u64 now_us)
{
	bool swung = has_just_fallen(gov, now_us);
	u32 reserve_us = gov->allowance.reserve_us;

	if (swung)
		gov->allowance.swings_us = SWINGS_US;
	reserve_us += reserve_us / 2 + gov->meter.base_rtt_us / (swung ? 4 : 16);
	gov->allowance.reserve_us = min(reserve_us, MAX_RESERVE_US);
	return GOVERNOR_DRY;
}

/* A silence of more than a round trip, and then much of the window at once: one
 * hop stalled, and the bottleneck before it ran dry. Call this before the meter.
 */
u32 signs_sample(struct mountain_governor *gov, const struct mountain_sample *sample)
{
	const struct mountain_meter *meter = &gov->meter;
	struct governor_signs *signs = &gov->signs;

	if (sample->now_us - meter->last_us > meter->last.floor_us + meter->last.floor_us / 2) {
		signs->stalled = true;
		signs->stall_us = sample->now_us;
		signs->stall_bytes = 0;
	}
	if (!signs->stalled)
		return 0;
	if (sample->now_us - signs->stall_us > meter->base_rtt_us / 8 || sample->app_limited) {
		signs->stalled = false;
		return 0;
	}
	signs->stall_bytes += sample->bytes;
	if (signs->stall_bytes < gov->steering.window / 4 + 2 * sample->mss)
		return 0;
	signs->stalled = false;
	return ran_dry(gov, sample->now_us);
}

/* Returns whether the line's rate rose: what a flow takes from its siblings is no new
 * capacity. A slow epoch shows lost capacity only if a long queue stood through it.
 */
static bool watch_line(struct mountain_governor *gov, const struct line_side *side, u64 now_us)
{
	u64 before = line_rate(&side->rate), rate = line_rate_since(side, &gov->signs.mark, now_us);

	if (rate < div_u64(before, STEEP) &&
	    gov->meter.last.queue_us > max(gov->meter.base_rtt_us, FALL_QUEUE_US)) {
		gov->signs.fell_us = now_us;
		gov->signs.fallen_rate = gov->meter.last.rate;
	}
	line_set_mark(&gov->signs.mark, side, now_us);
	return gov->meter.last.rate > rate / 2 || rate > before + before / 8;
}

/* The queue was empty, the window grew, and the rate followed: capacity has risen. */
static u32 watch_rise(struct mountain_governor *gov, bool rose, u32 mss)
{
	const struct meter_epoch *last = &gov->meter.last, *previous = &gov->meter.previous;
	u64 before = max(gov->rate, previous->rate);
	u32 expected = meter_bytes(min(before + before / 16, METER_MAX_RATE), last->elapsed_us);

	if (!gov->steering.boost) {
		gov->signs.dry = false;
		return 0;
	}
	if (gov->signs.dry || !rose || gov->steady < SETTLED_EPOCHS ||
	    previous->queue_us > gov->allowance.queue_us + NOISE_US ||
	    meter_bytes(last->rate, last->elapsed_us) <= expected + mss)
		return 0;
	gov->signs.dry = true;
	return ran_dry(gov, gov->meter.last_us);
}

/* Capacity is back from a fall, and the window that was cut for it leaves the queue empty. */
static u32 watch_return(struct mountain_governor *gov, u64 now_us)
{
	struct governor_signs *signs = &gov->signs;

	if (!signs->fallen_rate || !has_just_fallen(gov, now_us) || !gov->steering.boost ||
	    gov->meter.last.rate < STEEP * signs->fallen_rate)
		return 0;
	signs->fallen_rate = 0;
	return ran_dry(gov, now_us);
}

/* A buffer that overflows at a few milliseconds hides a rival from a dip, and has
 * no long queue to remove.
 */
static u32 watch_overflow(struct mountain_governor *gov, const struct mountain_sample *sample)
{
	const struct mountain_meter *meter = &gov->meter;
	u32 delay_us = less(max(meter->last.rtt_us, meter->previous.rtt_us), meter->base_rtt_us);
	struct governor_signs *signs = &gov->signs;
	u64 now_us = sample->now_us;

	if (!meter->last.loss || delay_us > max(SHALLOW_US, meter->base_rtt_us / 2)) {
		if (now_us - signs->overflow_us > GOVERNOR_CALM_US)
			gov->allowance.shallow_us = 0;
		return 0;
	}
	if (gov->allowance.shallow_us) {
		signs->overflow_us = now_us;
		return 0;
	}
	if (delay_us <= dip_tolerance_us(gov, sample->mss) / 4 * 5 || gov->untested)
		return 0;
	signs->overflow_us = now_us;
	gov->allowance.shallow_us = 2 * delay_us;
	steer_restore(gov);
	return GOVERNOR_SHALLOW;
}

u32 signs_epoch(struct mountain_governor *gov, const struct line_side *side,
		const struct mountain_sample *sample)
{
	u32 elapsed_us = min(gov->meter.last.elapsed_us, RESERVE_FADE_US / 4);
	u32 fade_us = governor_swings(gov) ? SWINGS_US : RESERVE_FADE_US;
	struct governor_allowance *allowance = &gov->allowance;
	u64 *usual = &gov->signs.usual_rate;
	u32 events;

	allowance->reserve_us -= div_u64((u64)allowance->reserve_us * elapsed_us, fade_us);
	allowance->swings_us = less(allowance->swings_us, elapsed_us);
	*usual = div_u64(*usual * (SWING_US - elapsed_us) + gov->meter.last.rate * elapsed_us,
			 SWING_US);
	events = watch_rise(gov, watch_line(gov, side, sample->now_us), sample->mss);
	events |= watch_return(gov, sample->now_us);
	return events | watch_overflow(gov, sample);
}

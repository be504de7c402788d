// SPDX-License-Identifier: GPL-2.0-only
/* Measure a flow's rate, queue and jitter. meter.h has the overview. */
#include <linux/bits.h>
#include <linux/limits.h>

#include "meter.h"

#define MAX_RATE		(BIT_ULL(37) - 1)
#define MAX_EPOCH_BYTES		BIT_ULL(40)
#define TIMESTAMP_US		1000U	/* the tick of TCP timestamps on common systems */
/* A peer's clock that outruns ours for this many epochs has some other tick. */
#define CLOCK_FAULTS		4
/* Jitter rises more slowly than it falls, since the queue allowed for it can cause more. */
#define JITTER_RISE_EPOCHS	12
#define JITTER_FALL_EPOCHS	8
#define RESERVE_EPOCHS		32
#define RESERVE_GAIN		4

static void start_epoch(struct mountain_meter *meter, u64 now_us)
{
	meter->start_us = now_us;
	meter->bytes = 0;
	meter->bunch_sum = 0;
	meter->rtt_sum_us = 0;
	meter->rise_sum_us = 0;
	meter->samples = 0;
	meter->low_rtt_us = U32_MAX;
	meter->low_rise_us = S32_MAX;
	meter->one_way_complete = true;
	meter->loss_so_far = false;
}

/* @rtt_us is the lowest known, or else 0 or U32_MAX. */
void mountain_meter_init(struct mountain_meter *meter, u64 now_us, u32 rtt_us)
{
	bool known = rtt_us && rtt_us < METER_MAX_US;

	*meter = (struct mountain_meter){
		.last_us	= now_us,
		.base_rtt_us	= known ? rtt_us : METER_MAX_US,
		.rtt_us		= known ? rtt_us : 1,
		.floor_us	= known ? rtt_us : 1,
	};
	meter->length_us = meter_epoch_us(meter);
	start_epoch(meter, now_us);
}

/* A sample times only the newest packet of a bunch. The others waited, on
 * average, for half of what the bunch has beyond a delayed ACK's two segments.
 */
static u32 bunch_wait_us(const struct mountain_meter *meter, u32 mss)
{
	u32 bunch = div64_u64(meter->bunch_sum, meter->bytes ?: 1);

	if (bunch <= 2 * mss)
		return 0;
	return div64_u64((u64)(bunch - 2 * mss) * meter->elapsed_us, 2 * meter->bytes);
}

/* How much of the RTT's rise, @excess_us, is in the data's direction?
 *
 * This takes the mean one-way delay, not the lowest: with traffic both ways a
 * queue can swing from one direction to the other, so that each is empty at
 * times although their sum never is.
 */
static u32 forward_excess_us(struct mountain_meter *meter, u32 excess_us, u32 wait_us)
{
	s64 spread_us = div_s64(meter->rise_sum_us, meter->samples) - meter->low_rise_us;
	s32 rise_us = meter->has_base_one_way ? meter->low_rise_us : S32_MAX;

	if (!meter->one_way_complete || meter->clock_faults >= CLOCK_FAULTS)
		return excess_us;
	meter->clock_faults = rise_us < -(s32)(meter->elapsed_us / 4) ? meter->clock_faults + 1 : 0;

	/* Keeping the rise between 0 and the RTT's also corrects the clocks' drift. */
	rise_us = clamp_t(s32, rise_us, 0, excess_us + TIMESTAMP_US);
	meter->base_one_way_us += (u32)meter->low_rise_us - rise_us;
	meter->has_base_one_way = true;
	return min_t(u64, rise_us + spread_us + wait_us, excess_us);
}

static void end_epoch(struct mountain_meter *meter, u64 now_us, u32 mss)
{
	u32 wait_us, excess_us;

	meter->elapsed_us = clamp_t(u64, now_us - meter->start_us, 1, METER_MAX_US);
	meter->prev_rate = meter->rate;
	meter->rate = min(div_u64(meter->bytes * USEC_PER_SEC, meter->elapsed_us), MAX_RATE);
	meter->peak_rate = max(meter->peak_rate, min(meter->rate, meter->prev_rate));

	wait_us = bunch_wait_us(meter, mss);
	meter->rtt_us = min_t(u64, div_u64(meter->rtt_sum_us, meter->samples) + wait_us,
			      METER_MAX_US);
	meter->floor_us = meter->low_rtt_us;
	meter->base_fall_us = meter->base_rtt_us - min(meter->base_rtt_us, meter->floor_us);
	meter->base_rtt_us -= meter->base_fall_us;

	excess_us = forward_excess_us(meter, meter->floor_us - meter->base_rtt_us, wait_us);
	meter->lift_us = min(meter->lift_us, excess_us);
	meter->prev_queue_us = meter->queue_us;
	meter->queue_us = excess_us - meter->lift_us;
	meter->loss = meter->loss_so_far;
	meter->length_us = meter_epoch_us(meter);
}

enum meter_result mountain_meter_add(struct mountain_meter *meter,
				     const struct mountain_sample *sample)
{
	u32 rtt_us = min(sample->rtt_us, METER_MAX_US);
	u64 now_us = sample->now_us, gap_us = now_us - meter->last_us;

	meter->last_us = now_us;
	if (gap_us > 2ULL * max(meter->rtt_us, meter->length_us)) {
		start_epoch(meter, now_us);
		/* This RTT may include the pause. But the path may also have grown so
		 * much longer that every round would look like one, so go some way.
		 */
		meter->rtt_us = clamp(rtt_us, meter->rtt_us, 2 * meter->rtt_us);
		return METER_PAUSE;
	}
	if (meter->bytes < MAX_EPOCH_BYTES) {
		meter->bytes += sample->bytes;
		meter->bunch_sum += (u64)sample->bytes * min_t(u32, sample->bytes, SZ_1M);
	}
	meter->loss_so_far |= sample->loss;
	if (rtt_us) {
		s32 rise_us = sample->one_way_us - meter->base_one_way_us;

		meter->samples++;
		meter->rtt_sum_us += rtt_us;
		meter->low_rtt_us = min(meter->low_rtt_us, rtt_us);
		meter->rise_sum_us += rise_us;
		meter->low_rise_us = min(meter->low_rise_us, rise_us);
		meter->one_way_complete &= sample->has_one_way;
	}
	if (meter->samples < 2 || now_us - meter->start_us < meter->length_us)
		return METER_MEASURING;
	end_epoch(meter, now_us, sample->mss);
	start_epoch(meter, now_us);
	return METER_EPOCH;
}

/* Learn from the last epoch. The caller skips those in which it moved the queue itself. */
void mountain_meter_learn_jitter(struct mountain_meter *meter)
{
	/* One outlier, such as the queue after a fall in capacity, is not jitter. */
	u32 spread_us = min(meter->rtt_us - meter->floor_us,
			    2 * (meter->jitter_us + TIMESTAMP_US));
	u32 standing_us = meter->floor_us - meter->base_rtt_us;
	u32 short_us, reverse_us;

	if (spread_us > meter->jitter_us)
		meter->jitter_us += (spread_us - meter->jitter_us) / JITTER_RISE_EPOCHS;
	else
		meter->jitter_us -= (meter->jitter_us - spread_us) / JITTER_FALL_EPOCHS;

	/* The reserve grows while jitter reaches below the standing queue, which
	 * is when the link runs dry. A longer path is longer in both directions.
	 */
	standing_us -= min(standing_us, 2 * meter->lift_us);
	short_us = meter->jitter_us - min(meter->jitter_us, standing_us + TIMESTAMP_US / 2);
	meter->reserve_us -= DIV_ROUND_UP(meter->reserve_us, RESERVE_EPOCHS);
	meter->reserve_us += short_us * RESERVE_GAIN / RESERVE_EPOCHS;

	/* Once the ACKs' queue outweighs the whole path, a short one for the data
	 * saves little, and costs much each time the queue swings between the two.
	 */
	reverse_us = standing_us - min(standing_us, meter->queue_us);
	reverse_us -= min(reverse_us, meter->base_rtt_us + 4 * meter->jitter_us + TIMESTAMP_US);
	meter->reserve_us = max(meter->reserve_us, reverse_us);
}

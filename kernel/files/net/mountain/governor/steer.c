// SPDX-License-Identifier: GPL-2.0-only
/* The control law: move the window towards a target queue. */
#include <linux/math.h>

#include "internal.h"

/* Where packets come in bunches, the link runs dry unless the queue spans the gaps. */
u32 steer_target(const struct mountain_meter *meter, u32 mss)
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
u32 steer_queued(const struct mountain_meter *meter)
{
	return meter_bytes(meter->rate,
			   meter->queue_us + min(meter->rtt_us - meter->floor_us, NOISE_US));
}

u32 steer_pipe(const struct mountain_meter *meter, u64 rate)
{
	return meter_bytes(rate, meter_empty_rtt_us(meter) + meter->jitter_us);
}

/* The window that fills the path, and the target queue, at the last epoch's rate. */
u32 steer_fit(const struct mountain_meter *meter, u32 mss)
{
	return steer_pipe(meter, meter->rate) + steer_target(meter, mss);
}

void steer_set(struct mountain_governor *gov, u64 window, u32 mss)
{
	gov->window = clamp_t(u64, window, GOVERNOR_MIN_PACKETS * mss, METER_MAX_BYTES);
}

/* Correct half of an error each round trip: its effect shows only a round trip later. */
static u32 step_bytes(const struct mountain_meter *meter, u32 error)
{
	return div_u64((u64)error * min(meter->elapsed_us, meter->rtt_us), meter->rtt_us) / 2;
}

/* Never below what the path holds, and at once to just above it. */
void steer_shrink(struct mountain_governor *gov, u32 queued, u32 target, u32 mss)
{
	const struct mountain_meter *meter = &gov->meter;
	u32 pipe = steer_pipe(meter, meter_recent_rate(meter));
	u32 window = gov->window - min(gov->window, step_bytes(meter, queued - target));

	window = max(window, min(gov->window, pipe));
	steer_set(gov, min_t(u64, window, (u64)pipe + pipe / 8 + target + 2 * mss), mss);
	gov->boost = 0;
}

/* Ever faster while the queue stays empty, but only as far as the flow follows. */
void steer_grow(struct mountain_governor *gov, u32 queued, u32 target, u32 mss)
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
	steer_set(gov, gov->window + step, mss);
	if (empty)
		gov->boost = min_t(u64, 2 * step, gov->window / 2);
}

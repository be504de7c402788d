/* SPDX-License-Identifier: GPL-2.0-only */
/* The meter: a flow's rate, queue and jitter, from its ACKs or its data.
 *
 * Samples are gathered into epochs of about one round trip of the empty path,
 * so that a long queue does not slow the reaction to it. The queue is the
 * epoch's lowest RTT above the lowest ever seen: delay that stood through the
 * whole epoch, whereas jitter comes and goes within it.
 *
 * Volumes are bytes, at most METER_MAX_BYTES. Rates are bytes per second,
 * under 2^37, and times microseconds, under 2^26, so a product fits 64 bits.
 */
#ifndef _MOUNTAIN_METER_H
#define _MOUNTAIN_METER_H

#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/sizes.h>
#include <linux/time64.h>
#include <linux/types.h>

#define METER_MAX_BYTES		((u32)SZ_1G)	/* TCP's largest window */
#define METER_MAX_US		((u32)SZ_64M - 1)
/* TCP timestamps, offload bursts and scheduling blur a delay by about this much. */
#define NOISE_US		1000U

struct mountain_sample {
	u64 now_us;
	u32 bytes;		/* newly delivered */
	u32 mss;		/* 1 to 65535 */
	u32 committed;		/* bytes that the sender has out, or may send regardless */
	u32 rtt_us;		/* 0 if there is no sample */
	u32 one_way_us;		/* with @rtt_us: the data's delay plus any constant; wraps */
	bool has_one_way;
	bool loss;
};

struct mountain_meter {
	/* The epoch so far, touched by every sample */
	u64 last_us;
	u64 start_us;
	u64 bytes;
	u64 bunch_sum;		/* each sample's bytes, squared */
	u64 rtt_sum_us;
	s64 rise_sum_us;	/* one-way delays above their base */
	u32 samples;
	u32 low_rtt_us;
	s32 low_rise_us;
	u32 length_us;
	bool one_way_complete;
	bool loss_so_far;

	/* The path */
	bool has_base_one_way;
	u8 clock_faults;
	u32 base_rtt_us;
	u32 base_one_way_us;
	u32 lift_us;		/* delay above the base that the governor has accepted */
	u32 jitter_us;
	u32 reserve_us;		/* queue that a link of varying rate needs to stay busy */
	u64 peak_rate;

	/* The last whole epoch */
	u64 rate;
	u64 prev_rate;
	u32 elapsed_us;
	u32 rtt_us;		/* the mean; not 0 */
	u32 floor_us;		/* the lowest RTT */
	u32 queue_us;		/* in the data's direction, above base and lift */
	u32 prev_queue_us;
	u32 base_fall_us;
	bool loss;
};

enum meter_result {
	METER_MEASURING,
	METER_EPOCH,		/* the figures are new */
	METER_PAUSE,		/* the flow had stopped; a new epoch starts here */
};

void mountain_meter_init(struct mountain_meter *meter, u64 now_us, u32 rtt_us);
enum meter_result mountain_meter_add(struct mountain_meter *meter,
				     const struct mountain_sample *sample);
void mountain_meter_learn_jitter(struct mountain_meter *meter);

static inline u32 meter_bytes(u64 rate, u32 time_us)
{
	return min_t(u64, div_u64(rate * min(time_us, METER_MAX_US), USEC_PER_SEC),
		     METER_MAX_BYTES);
}

/* The RTT without the queue. It includes any queue that only the ACKs wait in. */
static inline u32 meter_empty_rtt_us(const struct mountain_meter *meter)
{
	return meter->floor_us - meter->queue_us;
}

static inline bool meter_met_no_queue(const struct mountain_meter *meter, u32 rtt_us)
{
	return rtt_us <= meter_empty_rtt_us(meter) + meter->jitter_us + NOISE_US;
}

/* Long enough to hold a round trip, and a few of the bunches that packets come in. */
static inline u32 meter_epoch_us(const struct mountain_meter *meter)
{
	return max(meter_empty_rtt_us(meter) + 2 * meter->jitter_us, 2U * (u32)USEC_PER_MSEC);
}

/* An epoch can fall between two bunches; two in a row rarely do. */
static inline u64 meter_recent_rate(const struct mountain_meter *meter)
{
	return max(meter->rate, meter->prev_rate);
}

/* How much the flow really had in flight, whatever it was allowed. */
static inline u32 meter_used(const struct mountain_meter *meter)
{
	return meter_bytes(meter_recent_rate(meter), meter->rtt_us);
}

#endif /* _MOUNTAIN_METER_H */

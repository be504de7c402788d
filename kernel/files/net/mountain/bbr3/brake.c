// SPDX-License-Identifier: GPL-2.0-only
/* The brake: what bbr3 adds to BBRv3 to keep the queue short.
 *
 * BBR allows two BDPs in flight, and remembers a bandwidth for seconds after
 * it has gone. The governor (../governor.c) caps the window just above one
 * BDP. On top of it, two stages answer a falling delivery rate. With
 *
 *   drop = (previous bandwidth - sample) / max bandwidth
 *
 * stage one multiplies the pacing gain by 1 - min(alpha * drop, ceiling), and
 * stage two, when 1 - alpha * drop is under the floor, cuts the window at once
 * to what the new rate needs. While the governor yields, none of this applies.
 */
#include <linux/math64.h>
#include <linux/minmax.h>

#include "brake.h"

#define UNITY		BBR3_GAIN(100)
#define PROBE_GAIN	BBR3_GAIN(125)	/* ProbeBW_UP's */

/* As a gain, 0 to 1. A slower rate without a queue is our own doing: the
 * application's, one of BBR's phases, or the last cut. Counting it would make
 * the brake feed itself.
 */
static u32 bandwidth_drop(const struct bbr3_brake *brake, const struct bbr3 *bbr,
			  const struct governor_sample *sample)
{
	const struct mountain_governor *gov = &brake->governor;
	u64 previous = max(brake->prev_rate, gov->prev_rate);
	u64 max_bw = bbr3_bytes_per_second(bbr3_max_bw(bbr), sample->mss);

	if (gov->mode != GOVERNOR_HOLD || gov->test || !gov->congested || sample->app_limited ||
	    bbr->state == BBR3_PROBE_RTT || gov->rate >= previous)
		return 0;
	return div64_u64((previous - gov->rate) * UNITY, max(max_bw, previous));
}

/* Returns the governor's events, and which stages fired. */
u32 bbr3_brake_update(struct bbr3_brake *brake, const struct bbr3_brake_params *params,
		      struct bbr3 *bbr, const struct governor_sample *sample)
{
	struct mountain_governor *gov = &brake->governor;
	u32 events = mountain_governor_update(gov, sample), cut;

	/* The governor's test has done ProbeRTT's job, at a fraction of the cost. */
	if (events & GOVERNOR_DRAINED && bbr->state != BBR3_PROBE_RTT) {
		bbr->probe_rtt_min_us = gov->base_rtt_us + gov->lift_us;
		bbr->probe_rtt_min_stamp_us = sample->now_us;
	}
	if (!(events & GOVERNOR_EPOCH))
		return events;

	cut = bandwidth_drop(brake, bbr, sample) * params->alpha / 100;
	brake->prev_rate = gov->prev_rate;
	brake->pacing_cut = min(cut, BBR3_GAIN(params->ceiling));
	if (brake->pacing_cut)
		events |= BBR3_BRAKE_PACING_CUT;
	if (UNITY - cut < BBR3_GAIN(params->floor)) {
		gov->window = max(min(gov->window, gov->fit), GOVERNOR_MIN_PACKETS * sample->mss);
		gov->limit = gov->window;
		events |= BBR3_BRAKE_CWND_CUT;
	}

	if (events & GOVERNOR_RIVAL) {
		bbr->full_bw_reached = false;
		bbr->full_bw_now = false;
		bbr->full_bw = 0;
		bbr->full_bw_count = 0;
		bbr->state = BBR3_STARTUP;
		bbr->bw_shortterm = BBR3_INFINITE;
		bbr->inflight_shortterm = BBR3_INFINITE;
		bbr->inflight_longterm = BBR3_INFINITE;
	}
	if (events & (GOVERNOR_RIVAL | GOVERNOR_LONGER_PATH)) {
		bbr->min_rtt_us = gov->epoch_rtt_us == U32_MAX ? gov->rtt_us : gov->epoch_rtt_us;
		bbr->probe_rtt_min_us = bbr->min_rtt_us;
		bbr->min_rtt_stamp_us = sample->now_us;
		bbr->probe_rtt_min_stamp_us = sample->now_us;
	}
	return events;
}

/* With the queue gone, capacity has probably returned, and BBR might not look
 * for seconds. The window keeps this safe only where a queue shows before loss.
 */
static bool may_probe(const struct bbr3_brake *brake, const struct bbr3 *bbr)
{
	return brake->governor.mode == GOVERNOR_HOLD && bbr->bw_shortterm == BBR3_INFINITE &&
	       !bbr->prev_probe_too_high && bbr->state != BBR3_PROBE_RTT;
}

void bbr3_brake_apply(const struct bbr3_brake *brake, struct bbr3 *bbr, u32 mss,
		      struct bbr3_output *output)
{
	const struct mountain_governor *gov = &brake->governor;
	u32 gain = output->pacing_gain;

	if (gov->mode != GOVERNOR_HOLD && gov->limit == gov->window)
		return;

	if (may_probe(brake, bbr))
		gain = gov->boost ? max(gain, PROBE_GAIN) : P[0] > 1000 ? BBR3_GAIN(P[0] - 1000) : max(gain, BBR3_GAIN(P[0] ?: 103));
	gain = max(gain * (UNITY - brake->pacing_cut) / UNITY, 1U);
	if (gain != output->pacing_gain) {
		output->pacing_rate = bbr3_pacing_rate(bbr3_bw(bbr), gain, mss);
		output->pacing_gain = gain;
	}
	output->cwnd = min(output->cwnd, (gov->limit + mss / 2) / mss);
	bbr->cwnd = output->cwnd;
	/* Lets ss show the brake: 1 is no gain of BBR's own. */
	if (bbr->state != BBR3_PROBE_RTT)
		output->cwnd_gain = UNITY;
}

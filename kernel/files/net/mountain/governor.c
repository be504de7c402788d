// SPDX-License-Identifier: GPL-2.0-only
#include <linux/export.h>
#include <linux/log2.h>
#include <linux/math.h>
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/time64.h>
#include <linux/moduleparam.h>
#include <linux/printk.h>

#include "governor.h"

static int dbg, P[8];
core_param(govdbg, dbg, int, 0);
core_param(p0, P[0], int, 0);
core_param(p1, P[1], int, 0);
core_param(p2, P[2], int, 0);
core_param(p3, P[3], int, 0);
core_param(p4, P[4], int, 0);
core_param(p5, P[5], int, 0);

#define MAX_WINDOW		(1U << 30)
#define MAX_TIME_US		(1U << 26)
#define MAX_RATE		(1ULL << 37)
#define MIN_EPOCH_US		2000U
#define SHARE_US		(P[0] ?: 6000)
#define NOISE_US		2000
#define TEST_PERIOD_SHIFT	20
#define TEST_PERIOD_RTTS	16
#define YIELD_PERIOD_SHIFT	2
#define DOUBT_PERIODS		6
#define YIELD_TESTS		4
#define CALM_US			(16 * USEC_PER_SEC)
#define CLOCK_FAULTS		4

enum { TEST_NONE, TEST_DIP, TEST_WATCH };

static u32 bytes_in(u64 rate, u32 time_us)
{
	return min_t(u64, div_u64(rate * min(time_us, MAX_TIME_US), USEC_PER_SEC), MAX_WINDOW);
}

static u32 path_rtt_us(const struct mountain_governor *gov)
{
	return min(gov->base_rtt_us, MAX_TIME_US) + gov->lift_us;
}

static u64 test_period_us(const struct mountain_governor *gov)
{
	u32 shift = max(TEST_PERIOD_SHIFT, ilog2((u64)path_rtt_us(gov) * TEST_PERIOD_RTTS) + 1);

	if (gov->mode == GOVERNOR_YIELD)
		shift = max(shift, TEST_PERIOD_SHIFT + YIELD_PERIOD_SHIFT);
	return 1ULL << shift;
}

static void schedule_test(struct mountain_governor *gov, u64 now_us)
{
	gov->next_test_us = (now_us | (test_period_us(gov) - 1)) + 1;
}

static u32 tolerance_us(const struct mountain_governor *gov, u32 mss)
{
	u64 pair_us = div64_u64(2ULL * mss * USEC_PER_SEC, gov->peak_rate ?: 1);

	return NOISE_US + path_rtt_us(gov) / 32 + 2 * gov->jitter_us +
	       min_t(u64, pair_us, MAX_TIME_US);
}

static u32 target_bytes(const struct mountain_governor *gov, u32 mss)
{
	u32 share = int_sqrt64((u64)bytes_in(gov->rate, SHARE_US) * mss);

	return max(share, mss + mss / 2) + bytes_in(gov->rate, gov->jitter_us * (P[1] ?: 4) / 4);
}

static void start_epoch(struct mountain_governor *gov, u64 now_us)
{
	gov->epoch_start_us = now_us;
	gov->epoch_bytes = 0;
	gov->epoch_rtt_sum_us = 0;
	gov->epoch_samples = 0;
	gov->epoch_rtt_us = U32_MAX;
	gov->epoch_has_one_way = false;
	gov->epoch_length_us = max(path_rtt_us(gov) + 2 * gov->jitter_us, MIN_EPOCH_US);
}

static u32 one_way_queue_us(struct mountain_governor *gov, u32 rtt_queue_us, u32 elapsed_us)
{
	s32 rise = gov->epoch_one_way_us - gov->base_one_way_us;

	if (!gov->epoch_has_one_way || gov->clock_faults >= CLOCK_FAULTS)
		return rtt_queue_us;
	if (!gov->has_one_way)
		rise = S32_MAX;
	gov->has_one_way = true;
	gov->clock_faults = rise < -(s32)(elapsed_us / 4) ? gov->clock_faults + 1 : 0;
	rise = clamp_t(s32, rise, 0, rtt_queue_us + USEC_PER_MSEC);
	gov->base_one_way_us = gov->epoch_one_way_us - rise;
	return min_t(u32, rise, rtt_queue_us);
}

static void measure(struct mountain_governor *gov, u32 elapsed_us, u32 mss)
{
	u32 mean_us = div_u64(gov->epoch_rtt_sum_us, gov->epoch_samples);
	u32 spread_us = mean_us - gov->epoch_rtt_us, above_us;

	gov->prev_rate = gov->rate;
	gov->rate = min(div_u64(gov->epoch_bytes * USEC_PER_SEC, elapsed_us), MAX_RATE);
	gov->peak_rate = max(gov->peak_rate, min(gov->rate, gov->prev_rate));
	gov->rtt_us = mean_us;
	gov->base_rtt_us = min(gov->base_rtt_us, gov->epoch_rtt_us);
	above_us = one_way_queue_us(gov, gov->epoch_rtt_us - gov->base_rtt_us, elapsed_us);
	gov->lift_us = min(gov->lift_us, above_us);
	gov->trusted_lift_us = min(gov->trusted_lift_us, above_us);
	gov->queue_us = above_us - gov->lift_us;
	if (gov->test == TEST_NONE && gov->mode != GOVERNOR_OPEN) {
		spread_us = min(spread_us, 2 * gov->jitter_us + NOISE_US);
		gov->jitter_us = (gov->jitter_us * 7 + spread_us) / 8;
	}
	gov->fit = bytes_in(gov->rate, gov->epoch_rtt_us - gov->queue_us + gov->jitter_us);
}

static u32 per_epoch(const struct mountain_governor *gov, u32 per_round, u32 elapsed_us)
{
	return div_u64((u64)per_round * min(elapsed_us, gov->rtt_us), gov->rtt_us);
}

static void shrink(struct mountain_governor *gov, u32 step, u32 target, u32 mss)
{
	u32 fit = bytes_in(max(gov->rate, gov->prev_rate),
			   gov->epoch_rtt_us - gov->queue_us + gov->jitter_us);
	u32 window = gov->window - min(gov->window, step);

	window = max(window, min(gov->window, fit));
	gov->window = min_t(u64, window, (u64)fit + fit / 8 + target + 2 * mss);
	gov->boost = 0;
}

static void grow(struct mountain_governor *gov, u32 step, bool empty, u32 mss)
{
	u32 used = bytes_in(max(gov->rate, gov->prev_rate), gov->rtt_us);
	u64 room;

	if (!empty)
		gov->boost = 0;
	step += gov->boost;
	room = (u64)used + used / 8 + 2ULL * step + 2 * mss;
	if (gov->window + step > room) {
		gov->boost = gov->boost / 2 + 1;
		return;
	}
	gov->window += step;
	if (empty)
		gov->boost = min(step * 2, gov->window / 2);
}

static void steer(struct mountain_governor *gov, u32 queued, u32 target, u32 elapsed_us, u32 mss)
{
	if (queued > target)
		shrink(gov, per_epoch(gov, queued - target, elapsed_us) / 2, target, mss);
	else
		grow(gov, per_epoch(gov, target - queued, elapsed_us) / 2, queued < target / 2, mss);
	gov->window = clamp(gov->window, GOVERNOR_MIN_PACKETS * mss, MAX_WINDOW);
}

static void start_test(struct mountain_governor *gov, const struct governor_sample *sample)
{
	u32 used = min(bytes_in(max(gov->rate, gov->prev_rate), gov->rtt_us), gov->window);
	u32 queue_us = gov->queue_us + gov->lift_us - gov->trusted_lift_us;
	u32 keep = div_u64((u64)used * (gov->rtt_us - min(queue_us, gov->rtt_us)), gov->rtt_us);

	keep -= min(keep, max(keep / 8, sample->mss));
	gov->test_window = max(keep, 2 * sample->mss);
	gov->test_rtt_us = gov->rtt_us;
	gov->test_queue_us = U32_MAX;
	gov->test_until_us = sample->now_us + gov->rtt_us * 3 / 2;
	gov->expected_fall_us = 0;
	if (keep < gov->test_window && used > gov->test_window)
		gov->expected_fall_us = gov->queue_us - min_t(u64, gov->queue_us,
			div_u64((u64)gov->rtt_us * (used - gov->test_window) * 3 / 4, used));
	gov->test = TEST_DIP;
}

static u32 hold(struct mountain_governor *gov, u64 now_us)
{
	gov->mode = GOVERNOR_HOLD;
	gov->boost = 0;
	gov->queue_seen_us = now_us;
	gov->clear_seen_us = now_us;
	schedule_test(gov, now_us);
	return GOVERNOR_ENGAGED;
}

static u32 resume(struct mountain_governor *gov, u64 now_us)
{
	u32 events = hold(gov, now_us);

	gov->window = clamp(gov->fit, gov->test_window, MAX_WINDOW);
	gov->good_window = gov->window;
	gov->doubt_until_us = now_us + DOUBT_PERIODS * test_period_us(gov);
	return events;
}

static u32 judge(struct mountain_governor *gov, u64 now_us, u32 mss)
{
	u32 left_us = gov->test_queue_us;
	bool drained = left_us <= tolerance_us(gov, mss);

	gov->clear_seen_us = now_us;
	if (gov->mode == GOVERNOR_YIELD) {
		if (drained)
			return resume(gov, now_us) | GOVERNOR_DRAINED;
		gov->yield_queue_us = min(gov->yield_queue_us, left_us);
		if (++gov->failed_tests < YIELD_TESTS)
			return 0;
		gov->lift_us += gov->yield_queue_us;
		return resume(gov, now_us);
	}
	if (drained) {
		gov->good_window = gov->window;
		if (now_us > gov->doubt_until_us)
			gov->trusted_lift_us = gov->lift_us;
		return GOVERNOR_DRAINED;
	}
	if (left_us <= gov->expected_fall_us)
		return 0;
	gov->window = max(gov->window, gov->good_window);
	if (now_us > gov->doubt_until_us) {
		gov->trusted_lift_us = gov->lift_us;
		gov->lift_us += left_us;
		gov->doubt_until_us = now_us + DOUBT_PERIODS * test_period_us(gov);
		return GOVERNOR_LONGER_PATH;
	}
	gov->lift_us = gov->trusted_lift_us;
	gov->mode = GOVERNOR_YIELD;
	gov->failed_tests = 0;
	gov->yield_queue_us = U32_MAX;
	return GOVERNOR_RIVAL;
}

static u32 end_epoch(struct mountain_governor *gov, const struct governor_sample *sample)
{
	u32 elapsed_us = min_t(u64, sample->now_us - gov->epoch_start_us, MAX_TIME_US);
	u32 events = GOVERNOR_EPOCH, mss = sample->mss, queued, target;
	u64 now_us = sample->now_us;

	measure(gov, elapsed_us, mss);
	queued = bytes_in(gov->rate, gov->queue_us);
	target = target_bytes(gov, mss);
	gov->congested = queued > target;
	if (dbg)
		pr_err("G %p m%d t%d rate %llu rtt %u floor %u q %u lift %u jit %u tol %u w %u lim %u com %u boost %u qd %u tg %u\n",
		       gov, gov->mode, gov->test, gov->rate / 125, gov->rtt_us, gov->epoch_rtt_us, gov->queue_us, gov->lift_us, gov->jitter_us,
		       tolerance_us(gov, mss), gov->window / mss, gov->limit / mss, sample->committed / mss, gov->boost / mss, queued * 10 / mss, target * 10 / mss);

	if (gov->test != TEST_NONE) {
		gov->test_queue_us = min(gov->test_queue_us, gov->queue_us);
		if (gov->test == TEST_WATCH && now_us >= gov->test_until_us) {
			gov->test = TEST_NONE;
			events |= judge(gov, now_us, mss);
			schedule_test(gov, now_us + gov->rtt_us);
		}
		return events;
	}
	if (sample->app_limited && bytes_in(gov->rate, gov->rtt_us) <= GOVERNOR_MIN_PACKETS * mss) {
		gov->congested = false;
		gov->clear_seen_us = now_us;
		schedule_test(gov, now_us);
		return events;
	}

	switch (gov->mode) {
	case GOVERNOR_OPEN:
		if (!gov->congested)
			break;
		events |= hold(gov, now_us);
		steer(gov, queued, target, elapsed_us, mss);
		gov->good_window = gov->window;
		break;
	case GOVERNOR_HOLD:
		steer(gov, queued, target, elapsed_us, mss);
		if (queued >= target / 2)
			gov->queue_seen_us = now_us;
		if (gov->queue_us <= tolerance_us(gov, mss) || gov->window > gov->good_window / 2 ||
		    sample->committed > gov->window + gov->window / 2)
			gov->clear_seen_us = now_us;
		if (now_us - gov->clear_seen_us > 3ULL * gov->rtt_us) {
			start_test(gov, sample);
		} else if (now_us - gov->queue_seen_us > CALM_US) {
			gov->mode = GOVERNOR_OPEN;
			gov->window = GOVERNOR_NO_LIMIT;
			events |= GOVERNOR_CALM;
		}
		break;
	case GOVERNOR_YIELD:
		gov->window = max(gov->window - gov->window / 16,
				  min(bytes_in(gov->rate, gov->rtt_us), MAX_WINDOW / 4) * 2 + 10 * mss);
		break;
	}
	return events;
}

static void run_test(struct mountain_governor *gov, const struct governor_sample *sample)
{
	u64 now_us = sample->now_us;

	if (gov->test == TEST_NONE) {
		if (gov->mode == GOVERNOR_OPEN || now_us < gov->next_test_us)
			return;
		if (now_us - gov->next_test_us > 2ULL * gov->rtt_us)
			schedule_test(gov, now_us);
		else
			start_test(gov, sample);
	} else if (gov->test == TEST_DIP) {
		if (sample->committed > gov->test_window + gov->test_window / 8 + 2 * sample->mss)
			gov->test_until_us = max(gov->test_until_us, now_us + path_rtt_us(gov));
		if (now_us >= gov->test_until_us) {
			gov->test = TEST_WATCH;
			gov->test_until_us = now_us + gov->test_rtt_us;
		}
	}
}

void mountain_governor_init(struct mountain_governor *gov, u64 now_us, u32 rtt_us)
{
	*gov = (struct mountain_governor){
		.last_us	= now_us,
		.base_rtt_us	= rtt_us ?: U32_MAX,
		.window		= GOVERNOR_NO_LIMIT,
		.limit		= GOVERNOR_NO_LIMIT,
	};
	start_epoch(gov, now_us);
	gov->epoch_length_us = clamp(rtt_us, MIN_EPOCH_US, MAX_TIME_US);
}
EXPORT_SYMBOL_GPL(mountain_governor_init);

u32 mountain_governor_update(struct mountain_governor *gov, const struct governor_sample *sample)
{
	u32 rtt_us = min(sample->rtt_us, MAX_TIME_US), events = 0;

	if (sample->now_us - gov->last_us > 2ULL * max(gov->rtt_us, gov->epoch_length_us)) {
		start_epoch(gov, sample->now_us);
		gov->test = TEST_NONE;
		gov->clear_seen_us = sample->now_us;
	} else {
		gov->epoch_bytes += sample->bytes;
	}
	gov->last_us = sample->now_us;

	if (rtt_us) {
		gov->epoch_rtt_us = min(gov->epoch_rtt_us, rtt_us);
		gov->epoch_rtt_sum_us += rtt_us;
		gov->epoch_samples++;
		if (sample->has_one_way &&
		    (!gov->epoch_has_one_way ||
		     (s32)(sample->one_way_us - gov->epoch_one_way_us) < 0)) {
			gov->epoch_one_way_us = sample->one_way_us;
			gov->epoch_has_one_way = true;
		}
	}
	if (gov->epoch_samples >= 2 && sample->now_us - gov->epoch_start_us >= gov->epoch_length_us) {
		events = end_epoch(gov, sample);
		start_epoch(gov, sample->now_us);
	}
	run_test(gov, sample);
	gov->limit = gov->test == TEST_DIP ? gov->test_window : gov->window;
	return events;
}
EXPORT_SYMBOL_GPL(mountain_governor_update);

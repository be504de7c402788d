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

static int dbg;
int P[8];
core_param(govdbg, dbg, int, 0);
core_param(p0, P[0], int, 0);
core_param(p1, P[1], int, 0);
core_param(p2, P[2], int, 0);
core_param(p3, P[3], int, 0);
core_param(p4, P[4], int, 0);
core_param(p5, P[5], int, 0);
core_param(p6, P[6], int, 0);
core_param(p7, P[7], int, 0);

#define MAX_WINDOW		(1U << 30)
#define MAX_TIME_US		(1U << 26)
#define MAX_RATE		(1ULL << 37)
#define MIN_EPOCH_US		2000U
#define SHARE_US		6000
#define NOISE_US		2000
#define TEST_PERIOD_SHIFT	20
#define TEST_PERIOD_RTTS	12
#define YIELD_PERIOD_SHIFT	2
#define TRUST_PASSES		3
#define FLAT_TESTS		2
#define CALM_US			(16 * USEC_PER_SEC)
#define CLOCK_FAULTS		4

enum { TEST_NONE, TEST_WATCH, TEST_DIP, TEST_DRAIN, TEST_DRAINED };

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
	gov->skip_test = false;
	gov->next_test_us = (now_us | (test_period_us(gov) - 1)) + 1;
}

static u32 tolerance_us(const struct mountain_governor *gov, u32 mss)
{
	u64 packet_us = div64_u64((u64)mss * USEC_PER_SEC, gov->peak_rate ?: 1);

	return NOISE_US + 2 * gov->jitter_us + min_t(u64, packet_us * 3 / 2, MAX_TIME_US);
}

static u32 target_bytes(const struct mountain_governor *gov, u32 mss)
{
	u32 share = int_sqrt64((u64)bytes_in(gov->rate, SHARE_US) * mss);

	return max(share, mss + mss / 2) + bytes_in(gov->rate, gov->reserve_us + max(gov->jitter_us, 500U) + (gov->jitter_us - min(gov->jitter_us, 2000U)) * (P[6] ?: 3) / 4);
}

static void start_epoch(struct mountain_governor *gov, u64 now_us)
{
	gov->epoch_start_us = now_us;
	gov->epoch_bytes = 0;
	gov->epoch_bunch_sum = 0;
	gov->epoch_rtt_sum_us = 0;
	gov->epoch_samples = 0;
	gov->epoch_rtt_us = U32_MAX;
	gov->epoch_has_one_way = true;
	gov->epoch_one_way_us = S32_MAX;
	gov->epoch_one_way_sum_us = 0;
	gov->epoch_length_us = max(path_rtt_us(gov) + 2 * gov->jitter_us, MIN_EPOCH_US);
	if (gov->mode == GOVERNOR_YIELD && gov->test == TEST_NONE)
		gov->epoch_length_us = max(gov->epoch_length_us, gov->rtt_us);
}

static u32 one_way_queue_us(struct mountain_governor *gov, u32 rtt_queue_us, u32 elapsed_us)
{
	s32 rise = gov->epoch_one_way_us;
	u32 mean_us = gov->rtt_us - gov->base_rtt_us;
	s64 spread_us = div_s64(gov->epoch_one_way_sum_us, gov->epoch_samples) - rise;

	if (!gov->epoch_has_one_way || gov->clock_faults >= CLOCK_FAULTS)
		return rtt_queue_us;
	gov->clock_faults = rise < -(s32)(elapsed_us / 4) ? gov->clock_faults + 1 : 0;
	if (!gov->has_one_way)
		rise = S32_MAX;
	gov->has_one_way = true;
	rise = clamp_t(s32, rise, 0, rtt_queue_us + USEC_PER_MSEC);
	gov->base_one_way_us += gov->epoch_one_way_us - rise;
	if (P[5] == 9)
		return div64_u64((u64)rtt_queue_us * min_t(u64, rise + spread_us, mean_us), mean_us ?: 1);
	return min_t(u64, rise + spread_us * (P[5] ?: 4) / 4, rtt_queue_us);
}

static void measure(struct mountain_governor *gov, u32 elapsed_us, u32 mss)
{
	u32 mean_us = div_u64(gov->epoch_rtt_sum_us, gov->epoch_samples);
	u32 spread_us = mean_us - gov->epoch_rtt_us, above_us, standing_us, short_us;
	u32 bunch = div64_u64(gov->epoch_bunch_sum, gov->epoch_bytes ?: 1);

	gov->prev_rate = gov->rate;
	gov->rate = min(div_u64(gov->epoch_bytes * USEC_PER_SEC, elapsed_us), MAX_RATE);
	gov->peak_rate = max(gov->peak_rate, min(gov->rate, gov->prev_rate));
	gov->rtt_us = mean_us;
	if (bunch > 2 * mss) {
		u32 wait_us = min_t(u64, div64_u64((u64)(bunch - 2 * mss) * elapsed_us, 2 * gov->epoch_bytes), MAX_TIME_US);

		spread_us += wait_us;
		gov->rtt_us += wait_us;
	}
	gov->base_rtt_us = min(gov->base_rtt_us, gov->epoch_rtt_us);
	above_us = one_way_queue_us(gov, gov->epoch_rtt_us - gov->base_rtt_us, elapsed_us);
	gov->lift_us = min(gov->lift_us, above_us);
	gov->trusted_lift_us = min(gov->trusted_lift_us, above_us);
	gov->queue_us = above_us - gov->lift_us;
	if (gov->test == TEST_NONE && gov->mode != GOVERNOR_OPEN) {
		spread_us = min(spread_us, 2 * gov->jitter_us + NOISE_US);
		if (spread_us > gov->jitter_us)
			gov->jitter_us += (spread_us - gov->jitter_us) / (P[7] ?: 12);
		else
			gov->jitter_us -= (gov->jitter_us - spread_us) / 8;
		standing_us = gov->epoch_rtt_us - gov->base_rtt_us;
		standing_us -= min(standing_us, 2 * gov->lift_us);
		short_us = gov->jitter_us - min(gov->jitter_us, standing_us + 500);
		gov->reserve_us = (gov->reserve_us * ((P[2] ?: 32) - 1) + short_us * (P[1] ?: 4)) / (P[2] ?: 32);
	}
	gov->fit = bytes_in(gov->rate, gov->epoch_rtt_us - gov->queue_us + gov->jitter_us) + target_bytes(gov, mss);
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

static u32 used_bytes(const struct mountain_governor *gov)
{
	return bytes_in(max(gov->rate, gov->prev_rate), gov->rtt_us);
}

static u32 window_without_queue(const struct mountain_governor *gov, u32 window)
{
	u32 queue_us = min(gov->queue_us + gov->lift_us - gov->trusted_lift_us, gov->rtt_us);

	return div_u64((u64)min(used_bytes(gov), window) * (gov->rtt_us - queue_us), gov->rtt_us);
}

static void start_test(struct mountain_governor *gov, u8 test, const struct governor_sample *sample)
{
	u32 keep = window_without_queue(gov, gov->window);

	if (gov->mode == GOVERNOR_HOLD)
		keep -= min(keep, max(keep / 8, sample->mss));
	gov->test_window = max(keep, 2 * sample->mss);
	gov->test_low_us = U32_MAX;
	gov->epoch_length_us = min(gov->epoch_length_us, max(path_rtt_us(gov) + 2 * gov->jitter_us, MIN_EPOCH_US));
	gov->test_high_us = 0;
	gov->test_until_us = sample->now_us + min(gov->rtt_us, path_rtt_us(gov) + tolerance_us(gov, sample->mss)) * 3 / 2;
	if (gov->mode == GOVERNOR_YIELD)
		gov->test_until_us = sample->now_us + 2ULL * gov->rtt_us;
	gov->test = test;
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

	gov->window = max(gov->test_window, gov->fit);
	gov->good_window = gov->window;
	gov->probation = true;
	gov->passes = 0;
	return events;
}

static u32 let_go(struct mountain_governor *gov, u64 now_us)
{
	gov->lift_us = gov->trusted_lift_us;
	gov->mode = GOVERNOR_YIELD;
	gov->window = max(gov->window, gov->good_window);
	gov->boost = 0;
	gov->flat_tests = 0;
	schedule_test(gov, now_us + test_period_us(gov) / 2);
	return GOVERNOR_RIVAL;
}

static u32 judge_yield(struct mountain_governor *gov, u64 now_us, u32 tolerance)
{
	u32 left_us = gov->test_low_us;

	if (left_us <= tolerance * (P[3] ?: 2) / 4)
		return resume(gov, now_us) | GOVERNOR_DRAINED;
	gov->flat_tests = abs_diff(left_us, gov->yield_queue_us) <= tolerance / 2 ?
			  gov->flat_tests + 1 : 0;
	gov->yield_queue_us = left_us;
	if (gov->flat_tests < FLAT_TESTS)
		return 0;
	gov->lift_us += left_us;
	gov->trusted_lift_us = gov->lift_us;
	return resume(gov, now_us) | GOVERNOR_LONGER_PATH;
}

static u32 judge_hold(struct mountain_governor *gov, u64 now_us, u32 tolerance)
{
	u32 low_us = gov->test_low_us, range_us = gov->test_high_us - low_us;

	if (range_us > low_us)
		return 0;
	if (range_us > tolerance / 2 || gov->passes < TRUST_PASSES)
		return let_go(gov, now_us);
	gov->window = max(gov->window, gov->good_window);
	gov->trusted_lift_us = gov->lift_us;
	gov->lift_us += low_us;
	gov->passes = 0;
	return GOVERNOR_LONGER_PATH;
}

static u32 passed(struct mountain_governor *gov, u64 now_us)
{
	if (gov->passes < TRUST_PASSES) {
		gov->passes++;
	} else {
		gov->trusted_lift_us = gov->lift_us;
		gov->probation = false;
	}
	if (!gov->probation)
		gov->good_window = gov->window;
	return GOVERNOR_DRAINED;
}

static u32 test_epoch(struct mountain_governor *gov, const struct governor_sample *sample)
{
	u32 tolerance = tolerance_us(gov, sample->mss), events;
	u64 now_us = sample->now_us;
	bool over = now_us >= gov->test_until_us;

	gov->test_low_us = min(gov->test_low_us, gov->queue_us);
	gov->test_high_us = max(gov->test_high_us, gov->queue_us);

	switch (gov->test) {
	case TEST_DIP:
		return 0;
	case TEST_WATCH:
		if (!over)
			return 0;
		if (gov->test_low_us <= tolerance) {
			events = passed(gov, now_us);
		} else {
			start_test(gov, TEST_DRAIN, sample);
			return 0;
		}
		break;
	default:
		if (gov->mode == GOVERNOR_YIELD && (over || gov->queue_us <= tolerance / 2)) {
			events = judge_yield(gov, now_us, tolerance);
			break;
		}
		if (gov->mode == GOVERNOR_HOLD && gov->queue_us <= tolerance) {
			gov->window = max(min(gov->window, max(gov->test_window * 2, gov->fit)), GOVERNOR_MIN_PACKETS * sample->mss);
			events = passed(gov, now_us);
			break;
		}
		gov->test_window = clamp(window_without_queue(gov, gov->window), 2 * sample->mss, gov->test_window);
		if (!over)
			return 0;
		if (gov->test == TEST_DRAIN) {
			gov->test = TEST_DRAINED;
			gov->test_low_us = gov->queue_us;
			gov->test_high_us = gov->queue_us;
			gov->test_until_us = now_us + (u64)(P[4] ?: 3) * gov->rtt_us;
			return 0;
		}
		events = judge_hold(gov, now_us, tolerance);
	}
	if (dbg)
		pr_err("G %p JUDGE %x low %u high %u\n", gov, events, gov->test_low_us, gov->test_high_us);
	gov->test = TEST_NONE;
	gov->clear_seen_us = now_us;
	if (now_us + gov->rtt_us >= gov->next_test_us)
		schedule_test(gov, now_us + gov->rtt_us);
	return events;
}

static u32 hold_epoch(struct mountain_governor *gov, const struct governor_sample *sample,
		      u32 queued, u32 target)
{
	u32 tolerance = tolerance_us(gov, sample->mss);
	u64 now_us = sample->now_us;
	bool suspect;

	if (queued >= target / 2)
		gov->queue_seen_us = now_us;
	if (queued < target / 4 && gov->next_test_us - now_us < test_period_us(gov) / 2)
		gov->skip_test = true;
	if (gov->probation) {
		u32 least = gov->good_window - gov->good_window / 8;

		suspect = gov->window <= least && queued > target + bytes_in(gov->rate, tolerance);
		gov->window = max(gov->window, least);
	} else {
		suspect = gov->queue_us > tolerance && gov->window <= gov->good_window / 2;
	}
	if (!suspect)
		gov->clear_seen_us = now_us;

	if (now_us - gov->clear_seen_us > 2ULL * gov->rtt_us) {
		if (gov->probation)
			return let_go(gov, now_us);
		start_test(gov, TEST_DRAIN, sample);
	} else if (now_us - gov->queue_seen_us > CALM_US) {
		gov->mode = GOVERNOR_OPEN;
		gov->window = GOVERNOR_NO_LIMIT;
		return GOVERNOR_CALM;
	}
	return 0;
}

static u32 end_epoch(struct mountain_governor *gov, const struct governor_sample *sample)
{
	u32 elapsed_us = min_t(u64, sample->now_us - gov->epoch_start_us, MAX_TIME_US);
	u32 mss = sample->mss, queued, target;
	u64 now_us = sample->now_us;

	measure(gov, elapsed_us, mss);
	queued = bytes_in(gov->rate, gov->queue_us + min(gov->rtt_us - gov->epoch_rtt_us, 1000U));
	target = target_bytes(gov, mss);
	gov->congested = queued > target;
	if (dbg)
		pr_err("G %p m%d t%d rate %llu rtt %u floor %u q %u lift %u res %u jit %u tol %u w %u lim %u com %u boost %u qd %u tg %u\n",
		       gov, gov->mode, gov->test, gov->rate / 125, gov->rtt_us, gov->epoch_rtt_us, gov->queue_us, gov->lift_us, gov->reserve_us, gov->jitter_us,
		       tolerance_us(gov, mss), gov->window / mss, gov->limit / mss, sample->committed / mss, gov->boost / mss, queued * 10 / mss, target * 10 / mss);

	if (gov->test != TEST_NONE)
		return test_epoch(gov, sample);
	if (sample->app_limited && used_bytes(gov) <= GOVERNOR_MIN_PACKETS * mss) {
		gov->congested = false;
		gov->clear_seen_us = now_us;
		schedule_test(gov, now_us);
		return 0;
	}

	switch (gov->mode) {
	case GOVERNOR_OPEN:
		if (!gov->congested)
			return 0;
		steer(gov, queued, target, elapsed_us, mss);
		gov->good_window = gov->window;
		return hold(gov, now_us);
	case GOVERNOR_HOLD:
		steer(gov, queued, target, elapsed_us, mss);
		return hold_epoch(gov, sample, queued, target);
	default:
		gov->window = max(gov->window - gov->window / 8,
				  min(used_bytes(gov), MAX_WINDOW / 4) * 5 / 4 + 4 * mss);
		return 0;
	}
}

static u32 run_test(struct mountain_governor *gov, const struct governor_sample *sample)
{
	u64 now_us = sample->now_us;

	if (gov->test == TEST_NONE) {
		if (gov->mode == GOVERNOR_OPEN || now_us < gov->next_test_us)
			return 0;
		if (gov->skip_test && gov->passes >= TRUST_PASSES) {
			schedule_test(gov, now_us);
			return passed(gov, now_us);
		}
		if (now_us - gov->next_test_us > 2ULL * gov->rtt_us)
			schedule_test(gov, now_us);
		else
			start_test(gov, gov->mode == GOVERNOR_YIELD ? TEST_DRAIN : TEST_DIP, sample);
	} else if (gov->test == TEST_DIP || gov->test == TEST_DRAIN) {
		if (sample->committed > gov->test_window + gov->test_window / 8 + 2 * sample->mss)
			gov->test_until_us = max(gov->test_until_us, now_us + path_rtt_us(gov));
		if (gov->test == TEST_DIP && now_us >= gov->test_until_us) {
			gov->test = TEST_WATCH;
			gov->test_until_us = now_us + gov->rtt_us;
		}
	}
	return 0;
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
	s32 rise_us = sample->one_way_us - gov->base_one_way_us;

	if (sample->now_us - gov->last_us > 2ULL * max(gov->rtt_us, gov->epoch_length_us)) {
		start_epoch(gov, sample->now_us);
		gov->test = TEST_NONE;
		gov->clear_seen_us = sample->now_us;
	} else {
		gov->epoch_bytes += sample->bytes;
		gov->epoch_bunch_sum += (u64)sample->bytes * sample->bytes;
	}
	gov->last_us = sample->now_us;

	if (rtt_us) {
		gov->epoch_rtt_us = min(gov->epoch_rtt_us, rtt_us);
		gov->epoch_rtt_sum_us += rtt_us;
		gov->epoch_samples++;
		gov->epoch_one_way_us = min(gov->epoch_one_way_us, rise_us);
		gov->epoch_one_way_sum_us += rise_us;
		gov->epoch_has_one_way &= sample->has_one_way;
	}
	if (gov->epoch_samples >= 2 && sample->now_us - gov->epoch_start_us >= gov->epoch_length_us) {
		events = GOVERNOR_EPOCH | end_epoch(gov, sample);
		start_epoch(gov, sample->now_us);
	}
	events |= run_test(gov, sample);
	gov->limit = gov->test >= TEST_DIP ? gov->test_window : gov->window;
	return events;
}
EXPORT_SYMBOL_GPL(mountain_governor_update);

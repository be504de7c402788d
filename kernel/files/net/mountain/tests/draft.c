// SPDX-License-Identifier: GPL-2.0-only
/* The 22 example test cases of draft-ietf-ccwg-bbr, in its order. */
#include "pathsim.h"

#define BDP	PATHSIM_BDP

static struct pathsim *start(struct kunit *test)
{
	return pathsim_new(test, PATHSIM_VANILLA, PATHSIM_LINK);
}

static void reach(struct kunit *test, struct pathsim *sim, enum bbr3_state state)
{
	KUNIT_ASSERT_TRUE_MSG(test, pathsim_enter(sim, state, 20000), "state %d", state);
}

static struct pathsim *start_in(struct kunit *test, enum bbr3_state state)
{
	struct pathsim *sim = start(test);

	reach(test, sim, state);
	return sim;
}

static void next_state_is(struct kunit *test, struct pathsim *sim, enum bbr3_state state)
{
	KUNIT_ASSERT_TRUE(test, pathsim_leave(sim, 6000));
	KUNIT_ASSERT_EQ(test, sim->flow.bbr.state, state);
}

static u32 bdp(const struct bbr3 *bbr)
{
	return bbr3_bdp(bbr, bbr3_bw(bbr), BBR3_GAIN(100));
}

static u32 max_bw_kbps(const struct pathsim *sim)
{
	return pathsim_kbps(sim, bbr3_max_bw(&sim->flow.bbr));
}

/* The gain as the pacing rate shows it, less the margin of 1% */
static void expect_pacing_gain(struct kunit *test, const struct pathsim *sim, u32 percent)
{
	const struct bbr3 *bbr = &sim->flow.bbr;
	u64 bw = bbr3_bytes_per_second(bbr3_bw(bbr), sim->link.mss);

	PATHSIM_EXPECT_BETWEEN(test, div64_u64(bbr->pacing_rate * 100000, bw),
			       percent * 990 - 300, percent * 990 + 300);
}

/* Runs to the end of the state, and counts the last rounds that grew by under 25%. */
static u32 flat_rounds(struct kunit *test, struct pathsim *sim, u32 baseline)
{
	u8 state = sim->flow.bbr.state;
	u32 flat = 0;

	while (sim->flow.bbr.state == state && flat < 10) {
		KUNIT_ASSERT_FALSE(test, sim->flow.bbr.full_bw_now);
		KUNIT_ASSERT_TRUE(test, pathsim_round(sim, 1000));
		if (4ULL * sim->flow.ack.delivery_rate < 5ULL * baseline) {
			flat++;
		} else {
			baseline = sim->flow.ack.delivery_rate;
			flat = 0;
		}
	}
	return flat;
}

/* Each probe lifts the short-term bounds, so watch for their lowest. */
struct watch {
	u32 bw, inflight, probes;
};

#define NEW_WATCH	{ .bw = BBR3_INFINITE, .inflight = BBR3_INFINITE }

static void watch_ack(struct kunit *test, struct pathsim *sim, struct watch *watch)
{
	const struct bbr3 *bbr = &sim->flow.bbr;

	KUNIT_ASSERT_TRUE(test, pathsim_ack(sim, 1000));
	watch->bw = min(watch->bw, bbr->bw_shortterm);
	watch->inflight = min(watch->inflight, bbr->inflight_shortterm);
	watch->probes += bbr->state == BBR3_PROBE_UP && sim->flow.before.state != BBR3_PROBE_UP;
}

/* On a shallow buffer, Startup's losses set the long-term bound. */
static struct pathsim *start_bounded(struct kunit *test, u32 buffer)
{
	struct pathsim *sim = start(test);

	sim->link.buffer = buffer;
	reach(test, sim, BBR3_PROBE_UP);
	reach(test, sim, BBR3_PROBE_CRUISE);
	KUNIT_ASSERT_NE(test, sim->flow.bbr.inflight_longterm, BBR3_INFINITE);
	return sim;
}

static void draft_startup_exits_on_plateau(struct kunit *test)
{
	struct pathsim *sim = start(test);
	const struct bbr3 *bbr = &sim->flow.bbr;

	KUNIT_EXPECT_EQ(test, flat_rounds(test, sim, 0), 3);
	KUNIT_EXPECT_EQ(test, bbr->state, BBR3_DRAIN);
	KUNIT_EXPECT_TRUE(test, bbr->full_bw_now && bbr->full_bw_reached);
	KUNIT_EXPECT_EQ(test, sim->flow.lost, 0);
	PATHSIM_EXPECT_BETWEEN(test, max_bw_kbps(sim), 9800, 10200);
}

static void draft_startup_exits_on_loss_when_app_limited(struct kunit *test)
{
	struct pathsim *sim = start(test);
	const struct bbr3 *bbr = &sim->flow.bbr;

	pathsim_offer(sim, &sim->flow, 8000);
	KUNIT_ASSERT_FALSE(test, pathsim_leave(sim, 1000));
	/* Over 2%, but in fewer than six places a round */
	sim->link.drop_every = 12;
	KUNIT_ASSERT_FALSE(test, pathsim_leave(sim, 1000));

	sim->link.drop_every = 4;
	KUNIT_ASSERT_TRUE(test, pathsim_leave(sim, 200));
	KUNIT_EXPECT_TRUE(test, sim->flow.ack.app_limited);
	KUNIT_EXPECT_TRUE(test, bbr->full_bw_now && bbr->full_bw_reached);
	PATHSIM_EXPECT_BETWEEN(test, bbr->inflight_longterm, bdp(bbr), BDP);
	/* With no queue to drain, the same ACK can take it through Drain. */
	KUNIT_EXPECT_EQ(test, bbr->drain_start_round, bbr->round_count);
}

static void draft_drain_exits_on_inflight(struct kunit *test)
{
	struct pathsim *sim = start_in(test, BBR3_DRAIN);
	const struct bbr3 *bbr = &sim->flow.bbr;

	expect_pacing_gain(test, sim, 50);
	while (sim->flow.ack.inflight > bdp(bbr)) {
		KUNIT_ASSERT_EQ(test, bbr->state, BBR3_DRAIN);
		KUNIT_ASSERT_TRUE(test, pathsim_ack(sim, 100));
	}
	/* ProbeBW starts in DOWN, whose own goal is then already met. */
	KUNIT_EXPECT_EQ(test, bbr->state, BBR3_PROBE_CRUISE);
	KUNIT_EXPECT_LE(test, bbr->round_count - bbr->drain_start_round, 3);
}

/* The draft's case takes away 10%, but a gain of 0.5 still drains that. And its
 * pseudocode leaves once three whole rounds have passed, on starting a fourth.
 */
static void draft_drain_exits_on_time(struct kunit *test)
{
	struct pathsim *sim = start_in(test, BBR3_DRAIN);
	const struct bbr3 *bbr = &sim->flow.bbr;

	sim->link.kbps = 4000;
	next_state_is(test, sim, BBR3_PROBE_DOWN);
	KUNIT_EXPECT_EQ(test, bbr->round_count - bbr->drain_start_round, 4);
	KUNIT_EXPECT_GT(test, sim->flow.ack.inflight, bdp(bbr));
}

static void draft_probe_up_exits_on_plateau(struct kunit *test)
{
	struct pathsim *sim = start_in(test, BBR3_PROBE_UP);

	expect_pacing_gain(test, sim, 125);
	KUNIT_EXPECT_EQ(test, flat_rounds(test, sim, sim->flow.ack.delivery_rate), 3);
	KUNIT_EXPECT_TRUE(test, sim->flow.bbr.full_bw_now);
	KUNIT_EXPECT_EQ(test, sim->flow.bbr.state, BBR3_PROBE_DOWN);
	KUNIT_EXPECT_EQ(test, sim->flow.lost, 0);
}

/* The draft's case expects inflight_longterm to be updated. Its pseudocode
 * leaves the bound alone when the sample is application-limited.
 */
static void draft_probe_up_exits_on_loss_when_app_limited(struct kunit *test)
{
	struct pathsim *sim = start_in(test, BBR3_PROBE_UP);
	const struct bbr3 *bbr = &sim->flow.bbr;

	pathsim_offer(sim, &sim->flow, 5000);
	KUNIT_ASSERT_FALSE(test, pathsim_leave(sim, 300));
	sim->link.drop_every = 10;
	KUNIT_ASSERT_TRUE(test, pathsim_leave(sim, 100));
	KUNIT_EXPECT_TRUE(test, sim->flow.ack.app_limited);
	KUNIT_EXPECT_TRUE(test, bbr->prev_probe_too_high);
	KUNIT_EXPECT_EQ(test, bbr->inflight_longterm, BBR3_INFINITE);
	/* With no queue to drain, the same ACK takes it through DOWN. */
	KUNIT_EXPECT_TRUE(test, bbr->probe_stopping);
	KUNIT_EXPECT_EQ(test, bbr->state, BBR3_PROBE_CRUISE);
}

/* Only ProbeRTT interrupts: the pseudocode enters it from any state. */
static void draft_probing_lasts_while_app_limited(struct kunit *test)
{
	struct pathsim *sim = start(test);

	pathsim_offer(sim, &sim->flow, 2000);
	next_state_is(test, sim, BBR3_PROBE_RTT);
	KUNIT_EXPECT_GT(test, sim->flow.bbr.round_count, 100);
	KUNIT_EXPECT_FALSE(test, sim->flow.bbr.full_bw_reached);

	sim = start_in(test, BBR3_PROBE_UP);
	pathsim_offer(sim, &sim->flow, 2000);
	KUNIT_EXPECT_FALSE(test, pathsim_leave(sim, 1000));
	next_state_is(test, sim, BBR3_PROBE_RTT);
}

static void follow_probe_down(struct kunit *test, struct pathsim *sim)
{
	const struct bbr3 *bbr = &sim->flow.bbr;

	reach(test, sim, BBR3_PROBE_DOWN);
	expect_pacing_gain(test, sim, 90);
	while (sim->flow.ack.inflight > bbr3_bdp(bbr, bbr3_max_bw(bbr), BBR3_GAIN(100)) ||
	       sim->flow.ack.inflight > DIV_ROUND_UP_ULL(85ULL * bbr->inflight_longterm, 100)) {
		KUNIT_ASSERT_EQ(test, bbr->state, BBR3_PROBE_DOWN);
		KUNIT_ASSERT_TRUE(test, pathsim_ack(sim, 100));
	}
	KUNIT_EXPECT_EQ(test, bbr->state, BBR3_PROBE_CRUISE);
}

static void draft_probe_down_exits_on_inflight(struct kunit *test)
{
	struct pathsim *sim = start_in(test, BBR3_PROBE_UP);

	follow_probe_down(test, sim);

	/* A buffer so small that headroom is the stricter of the two conditions */
	sim = start(test);
	sim->link.buffer = 2;
	reach(test, sim, BBR3_PROBE_UP);
	follow_probe_down(test, sim);
	KUNIT_EXPECT_LT(test, sim->flow.bbr.inflight_longterm, BDP * 115 / 100);
}

static void draft_probe_down_exits_on_time(struct kunit *test)
{
	struct pathsim *sim = start(test);
	const struct bbr3 *bbr = &sim->flow.bbr;

	/* Long rounds, so that the clock runs out before Reno's count of them */
	sim->link.rtt_us = 80000;
	reach(test, sim, BBR3_PROBE_UP);
	reach(test, sim, BBR3_PROBE_DOWN);
	PATHSIM_EXPECT_BETWEEN(test, sim->flow.probe_wait_us, 2 * USEC_PER_SEC, 3 * USEC_PER_SEC);
	sim->flow.bbr.probe_rtt_min_stamp_us = pathsim_now_us(sim); /* keep ProbeRTT out of it */
	sim->link.kbps = 9000;
	next_state_is(test, sim, BBR3_PROBE_REFILL);
	PATHSIM_EXPECT_BETWEEN(test, pathsim_now_us(sim) - bbr->probe_at_us, 1, 2000);
}

static void draft_probe_rtt_enters_and_exits(struct kunit *test)
{
	struct pathsim *sim = start_in(test, BBR3_PROBE_RTT);
	const struct bbr3 *bbr = &sim->flow.bbr;
	u64 entered_us = pathsim_now_us(sim);
	u32 round = bbr->round_count;

	KUNIT_EXPECT_TRUE(test, bbr->full_bw_reached);
	PATHSIM_EXPECT_BETWEEN(test, entered_us - sim->flow.before.probe_rtt_min_stamp_us,
			       5000000, 5002000);
	KUNIT_EXPECT_EQ(test, bbr3_cwnd_gain(bbr), BBR3_GAIN(50));
	PATHSIM_EXPECT_BETWEEN(test, bbr->cwnd, BDP / 2, BDP / 2 + 1);

	next_state_is(test, sim, BBR3_PROBE_CRUISE);
	PATHSIM_EXPECT_BETWEEN(test, pathsim_now_us(sim) - entered_us, 200000, 300000);
	KUNIT_EXPECT_GT(test, bbr->round_count, round);
	KUNIT_EXPECT_GE(test, bbr->cwnd, 2 * BDP);
	KUNIT_EXPECT_GE(test, pathsim_run(sim, 1000).kbps, 9500);
}

static void draft_probe_rtt_is_skipped_after_idle(struct kunit *test)
{
	struct pathsim *sim = start_in(test, BBR3_PROBE_UP);

	pathsim_offer(sim, &sim->flow, PATHSIM_PAUSED);
	pathsim_run(sim, 6000);
	KUNIT_ASSERT_EQ(test, sim->flow.inflight, 0);
	KUNIT_EXPECT_FALSE(test, sim->flow.bbr.idle_restart);

	pathsim_offer(sim, &sim->flow, PATHSIM_UNLIMITED);
	pathsim_run(sim, 1);
	KUNIT_EXPECT_TRUE(test, sim->flow.bbr.idle_restart);
	expect_pacing_gain(test, sim, 100);
	KUNIT_EXPECT_FALSE(test, pathsim_enter(sim, BBR3_PROBE_RTT, 4900));
}

static void draft_startup_with_aggregation(struct kunit *test)
{
	struct pathsim *sim = start(test);
	const struct bbr3 *bbr = &sim->flow.bbr;

	sim->link.aggregation_us = 20000;
	sim->link.kbps = 50000;
	sim->link.buffer = 1000;
	KUNIT_ASSERT_TRUE(test, pathsim_leave(sim, 2000));
	/* Five doublings from ten packets, three flat rounds, and some slack */
	KUNIT_EXPECT_LE(test, bbr->round_count, 11);
	PATHSIM_EXPECT_BETWEEN(test, max_bw_kbps(sim), 49000, 55000);
	PATHSIM_EXPECT_BETWEEN(test, bbr3_extra_acked(bbr), 95, 125); /* a burst is 100 */
	KUNIT_EXPECT_GT(test, sim->flow.before.cwnd, 2 * bdp(bbr));
}

static void draft_cruise_with_aggregation(struct kunit *test)
{
	struct pathsim *sim = start_in(test, BBR3_PROBE_CRUISE);
	const struct bbr3 *bbr = &sim->flow.bbr;
	u32 round;

	KUNIT_EXPECT_LE(test, bbr3_extra_acked(bbr), 3);
	/* Silences so long that two BDPs do not bridge them */
	sim->link.aggregation_us = 100000;
	pathsim_run(sim, 1000);
	KUNIT_EXPECT_GE(test, pathsim_run(sim, 2000).kbps, 9500);
	PATHSIM_EXPECT_BETWEEN(test, bbr3_extra_acked(bbr), 95, 130);
	KUNIT_EXPECT_GE(test, bbr->cwnd, 2 * BDP + 95);

	/* Once a pause has ended the episode, the filter keeps it for five to ten rounds. */
	sim->link.aggregation_us = 0;
	pathsim_offer(sim, &sim->flow, PATHSIM_PAUSED);
	pathsim_run(sim, 300);
	pathsim_offer(sim, &sim->flow, PATHSIM_UNLIMITED);
	for (round = 0; round < 20 && bbr3_extra_acked(bbr) > 50; round++)
		KUNIT_ASSERT_TRUE(test, pathsim_round(sim, 1000));
	PATHSIM_EXPECT_BETWEEN(test, round, 5, 10);
}

static void draft_sub_packet_bdp(struct kunit *test)
{
	struct pathsim_link link = PATHSIM_LINK;
	u32 least = U32_MAX, acks;
	struct pathsim *sim;

	link.kbps = 500;
	link.rtt_us = 1000;
	link.delayed_acks = true;
	sim = pathsim_new(test, PATHSIM_VANILLA, link);
	reach(test, sim, BBR3_PROBE_CRUISE);
	for (acks = 0; acks < 300; acks++) {
		KUNIT_ASSERT_TRUE(test, pathsim_ack(sim, 100));
		least = min(least, sim->flow.bbr.cwnd);
	}
	KUNIT_EXPECT_EQ(test, least, 4);
	reach(test, sim, BBR3_PROBE_REFILL);
	PATHSIM_EXPECT_BETWEEN(test, sim->flow.bbr.pacing_rate * 8, 480000, 520000);
	KUNIT_EXPECT_GE(test, pathsim_run(sim, 10000).kbps, 475);
}

static void draft_bandwidth_rises_tenfold(struct kunit *test)
{
	struct pathsim *sim = start_bounded(test, 20);
	const struct bbr3 *bbr = &sim->flow.bbr;
	u32 rounds, step = 0, doublings = 0;

	sim->link.kbps = 100000;
	/* After a probe that met loss, the next only looks, and the one after it climbs. */
	do
		reach(test, sim, BBR3_PROBE_UP);
	while (bbr->prev_probe_too_high && max_bw_kbps(sim) < 20000);
	sim->flow.bbr.probe_rtt_min_stamp_us = pathsim_now_us(sim); /* keep ProbeRTT out of it */

	for (rounds = 0; rounds < 40 && max_bw_kbps(sim) < 98000; rounds++) {
		u32 bound = bbr->inflight_longterm, last_step = step;

		KUNIT_ASSERT_EQ(test, bbr->state, BBR3_PROBE_UP);
		KUNIT_ASSERT_TRUE(test, pathsim_round(sim, 1000));
		step = bbr->inflight_longterm - bound;
		/* Roughly: the bound grows only while the window, not pacing, holds the flow. */
		doublings += last_step && 2 * step >= 3 * last_step;
		if (rounds < 3)
			KUNIT_EXPECT_LE(test, step, 2U << rounds);
	}
	KUNIT_EXPECT_GE(test, doublings, 3);
	KUNIT_EXPECT_LE(test, rounds, 20);
}

static void draft_bandwidth_falls_tenfold(struct kunit *test)
{
	struct pathsim_link link = PATHSIM_LINK;
	struct watch watch = NEW_WATCH;
	struct pathsim *sim;

	link.kbps = 100000;
	link.rtt_us = 10000;
	link.buffer = 10; /* loss goes on until the window fits */
	sim = pathsim_new(test, PATHSIM_VANILLA, link);
	reach(test, sim, BBR3_PROBE_UP);
	reach(test, sim, BBR3_PROBE_CRUISE);
	pathsim_run(sim, 50); /* into the next cycle of the filter */
	KUNIT_ASSERT_GE(test, max_bw_kbps(sim), 98000);
	sim->link.kbps = 10000;
	while (max_bw_kbps(sim) > 10200 && watch.probes < 5)
		watch_ack(test, sim, &watch);
	/* The bound falls by 30% a round, but only for as long as there is loss. */
	PATHSIM_EXPECT_BETWEEN(test, pathsim_kbps(sim, watch.bw), 9000, 20000);
	KUNIT_EXPECT_EQ(test, watch.probes, 2);
	PATHSIM_EXPECT_BETWEEN(test, max_bw_kbps(sim), 9800, 10200);
}

static void draft_token_bucket_policer(struct kunit *test)
{
	struct pathsim *sim = start(test);
	struct watch watch = NEW_WATCH;
	struct pathsim_result result;

	sim->link.policer_kbps = 4000;
	sim->link.policer_burst = 600;
	reach(test, sim, BBR3_PROBE_CRUISE);
	KUNIT_ASSERT_EQ(test, sim->flow.lost, 0);
	while (watch.probes < 2)
		watch_ack(test, sim, &watch);
	PATHSIM_EXPECT_BETWEEN(test, pathsim_kbps(sim, watch.bw), 3600, 5000);
	KUNIT_EXPECT_LE(test, watch.inflight, BDP / 2);

	pathsim_run(sim, 10000);
	result = pathsim_run(sim, 20000);
	PATHSIM_EXPECT_BETWEEN(test, result.kbps, 3600, 4300);
	/* Probes outrun the refilled bucket. Sending at the link's rate would lose 60%. */
	KUNIT_EXPECT_LE(test, result.loss_permille, 80);
}

/* The draft's cases expect the state to be saved and resumed. Its pseudocode
 * records a state only when loss ends it, and resumes UP by way of REFILL.
 */
static void expect_undo(struct kunit *test, struct pathsim *sim, u32 cwnd)
{
	const struct bbr3 *bbr = &sim->flow.bbr;

	KUNIT_EXPECT_EQ(test, bbr->undo_bw_shortterm, BBR3_INFINITE);
	KUNIT_EXPECT_EQ(test, bbr->undo_inflight_shortterm, BBR3_INFINITE);
	KUNIT_EXPECT_EQ(test, bbr->undo_inflight_longterm, BBR3_INFINITE);
	KUNIT_ASSERT_TRUE(test, pathsim_leave(sim, 10));
	KUNIT_EXPECT_EQ(test, bbr->undo_state, BBR3_PROBE_UP);
	KUNIT_EXPECT_LT(test, bbr->inflight_longterm, cwnd);

	while (!sim->flow.undos)
		KUNIT_ASSERT_TRUE(test, pathsim_ack(sim, 100));
	KUNIT_EXPECT_EQ(test, bbr->state, BBR3_PROBE_REFILL);
	KUNIT_EXPECT_EQ(test, bbr->bw_shortterm, BBR3_INFINITE);
	KUNIT_EXPECT_EQ(test, bbr->inflight_shortterm, BBR3_INFINITE);
	KUNIT_EXPECT_EQ(test, bbr->inflight_longterm, BBR3_INFINITE);
	KUNIT_EXPECT_GE(test, bbr->cwnd, 2 * BDP);
	next_state_is(test, sim, BBR3_PROBE_UP);
}

static void draft_spurious_fast_recovery(struct kunit *test)
{
	struct pathsim *sim = start_in(test, BBR3_PROBE_UP);

	pathsim_run(sim, 20);
	pathsim_false_loss(sim, 5);
	expect_undo(test, sim, sim->flow.bbr.cwnd);
}

static void draft_spurious_rto_recovery(struct kunit *test)
{
	struct pathsim *sim = start_in(test, BBR3_PROBE_UP);
	u32 cwnd;

	pathsim_run(sim, 20);
	cwnd = sim->flow.bbr.cwnd;
	pathsim_false_timeout(sim);
	KUNIT_EXPECT_EQ(test, sim->flow.bbr.prior_cwnd, cwnd);
	expect_undo(test, sim, cwnd);
}

static void draft_probe_rtt_during_startup(struct kunit *test)
{
	struct pathsim *sim = start(test);

	pathsim_offer(sim, &sim->flow, 1000);
	next_state_is(test, sim, BBR3_PROBE_RTT);
	pathsim_offer(sim, &sim->flow, PATHSIM_UNLIMITED);
	next_state_is(test, sim, BBR3_STARTUP);
	next_state_is(test, sim, BBR3_DRAIN);
	PATHSIM_EXPECT_BETWEEN(test, max_bw_kbps(sim), 9800, 10200);
}

/* Beta is only the floor: the bound becomes what was in flight at the loss. */
static void draft_probe_up_loss_lowers_longterm_bound(struct kunit *test)
{
	struct pathsim *sim = start_bounded(test, 30);
	const struct bbr3 *bbr = &sim->flow.bbr;
	u32 bound;

	reach(test, sim, BBR3_PROBE_UP);
	bound = bbr->inflight_longterm;
	sim->link.drop_every = 5;
	while (!sim->flow.ack.newly_lost)
		KUNIT_ASSERT_TRUE(test, pathsim_ack(sim, 100));
	KUNIT_ASSERT_TRUE(test, bbr->state != BBR3_PROBE_UP || pathsim_leave(sim, 10));
	KUNIT_EXPECT_EQ(test, bbr->state, BBR3_PROBE_DOWN);
	KUNIT_EXPECT_FALSE(test, bbr->full_bw_now);
	PATHSIM_EXPECT_BETWEEN(test, bbr->inflight_longterm, BDP * 7 / 10, bound - 1);

	/* A whole flight lost says that nothing fits, which the floor overrules. */
	sim = start_bounded(test, 30);
	reach(test, sim, BBR3_PROBE_UP);
	sim->flow.ack.delivered = 1;
	sim->flow.ack.lost = BDP;
	sim->flow.ack.newly_lost = BDP;
	bbr3_on_ack(&sim->flow.bbr, &sim->flow.ack);
	PATHSIM_EXPECT_BETWEEN(test, sim->flow.bbr.inflight_longterm, BDP * 7 / 10,
			       BDP * 7 / 10 + 1);
}

static void draft_probe_refill_when_app_limited(struct kunit *test)
{
	struct pathsim *sim = start_in(test, BBR3_PROBE_REFILL);
	const struct bbr3 *bbr = &sim->flow.bbr;
	u32 max_bw = bbr3_max_bw(bbr), round = bbr->round_count;

	/* Rounds are timed by packets, so a total pause would never end this one. */
	pathsim_offer(sim, &sim->flow, 500);
	next_state_is(test, sim, BBR3_PROBE_UP);
	KUNIT_EXPECT_EQ(test, bbr->round_count, round + 1);
	pathsim_run(sim, 200);
	/* Only an empty slot of the filter can show whether a low sample gets in. */
	sim->flow.bbr.max_bw[0] = max_bw;
	sim->flow.bbr.max_bw[1] = 0;
	pathsim_run(sim, 200);
	KUNIT_EXPECT_EQ(test, bbr->max_bw[1], 0);
	KUNIT_EXPECT_TRUE(test, sim->flow.ack.app_limited);
	KUNIT_EXPECT_LT(test, sim->flow.ack.delivery_rate, max_bw / 2);
	KUNIT_EXPECT_EQ(test, bbr3_max_bw(bbr), max_bw);

	sim->link.kbps = 20000;
	pathsim_offer(sim, &sim->flow, PATHSIM_UNLIMITED);
	next_state_is(test, sim, BBR3_PROBE_DOWN);
	PATHSIM_EXPECT_BETWEEN(test, max_bw_kbps(sim), 19600, 20400);
}

static struct kunit_case draft_cases[] = {
	KUNIT_CASE(draft_startup_exits_on_plateau),
	KUNIT_CASE(draft_startup_exits_on_loss_when_app_limited),
	KUNIT_CASE(draft_drain_exits_on_inflight),
	KUNIT_CASE(draft_drain_exits_on_time),
	KUNIT_CASE(draft_probe_up_exits_on_plateau),
	KUNIT_CASE(draft_probe_up_exits_on_loss_when_app_limited),
	KUNIT_CASE(draft_probing_lasts_while_app_limited),
	KUNIT_CASE(draft_probe_down_exits_on_inflight),
	KUNIT_CASE(draft_probe_down_exits_on_time),
	KUNIT_CASE(draft_probe_rtt_enters_and_exits),
	KUNIT_CASE(draft_probe_rtt_is_skipped_after_idle),
	KUNIT_CASE(draft_startup_with_aggregation),
	KUNIT_CASE(draft_cruise_with_aggregation),
	KUNIT_CASE(draft_sub_packet_bdp),
	KUNIT_CASE(draft_bandwidth_rises_tenfold),
	KUNIT_CASE(draft_bandwidth_falls_tenfold),
	KUNIT_CASE(draft_token_bucket_policer),
	KUNIT_CASE(draft_spurious_fast_recovery),
	KUNIT_CASE(draft_spurious_rto_recovery),
	KUNIT_CASE(draft_probe_rtt_during_startup),
	KUNIT_CASE(draft_probe_up_loss_lowers_longterm_bound),
	KUNIT_CASE(draft_probe_refill_when_app_limited),
	{}
};

static struct kunit_suite draft_suite = {
	.name = "mountain_bbr3_draft",
	.test_cases = draft_cases,
};

kunit_test_suite(draft_suite);

// SPDX-License-Identifier: GPL-2.0-only
/* What BBRv3 must do beyond the draft's test cases: ECN, and the odd ACK. */
#include "pathsim.h"

#define BDP	PATHSIM_BDP

static struct pathsim *cruising(struct kunit *test)
{
	struct pathsim *sim = pathsim_new(test, PATHSIM_VANILLA, PATHSIM_LINK);

	KUNIT_ASSERT_TRUE(test, pathsim_enter(sim, BBR3_PROBE_CRUISE, 2000));
	pathsim_run(sim, 300);
	return sim;
}

static void until_marked(struct kunit *test, struct pathsim *sim)
{
	u32 acks = 0;

	do
		KUNIT_ASSERT_TRUE(test, pathsim_ack(sim, 100) && ++acks < 1000);
	while (!sim->flow.ack.ecn_mark);
}

static void ecn_ends_startup(struct kunit *test)
{
	struct pathsim *sim = pathsim_new(test, PATHSIM_VANILLA, PATHSIM_LINK);

	sim->link.mark_above = 20;
	until_marked(test, sim);
	KUNIT_EXPECT_EQ(test, sim->flow.before.state, BBR3_STARTUP);
	KUNIT_EXPECT_EQ(test, sim->flow.bbr.state, BBR3_DRAIN);
	PATHSIM_EXPECT_BETWEEN(test, sim->flow.bbr.inflight_longterm, BDP, 2 * BDP);
}

static void ecn_ends_a_probe(struct kunit *test)
{
	struct pathsim *sim = cruising(test);

	sim->link.mark_above = 5;
	KUNIT_ASSERT_TRUE(test, pathsim_enter(sim, BBR3_PROBE_UP, 4000));
	until_marked(test, sim);
	KUNIT_EXPECT_EQ(test, sim->flow.before.state, BBR3_PROBE_UP);
	KUNIT_EXPECT_EQ(test, sim->flow.bbr.state, BBR3_PROBE_DOWN);
	PATHSIM_EXPECT_BETWEEN(test, sim->flow.bbr.inflight_longterm, BDP + 5, BDP + 7);
}

static void ecn_cuts_the_window_while_cruising(struct kunit *test)
{
	struct pathsim *sim = cruising(test);

	sim->flow.ack.ecn_mark = true;
	bbr3_on_ack(&sim->flow.bbr, &sim->flow.ack);
	pathsim_run(sim, 200);
	PATHSIM_EXPECT_BETWEEN(test, sim->flow.bbr.cwnd, BDP * 85 / 100 - 1, BDP * 85 / 100 + 1);
	KUNIT_EXPECT_EQ(test, sim->flow.bbr.bw_shortterm, BBR3_INFINITE);
}

static void tail_loss_sets_the_shortterm_bounds(struct kunit *test)
{
	struct pathsim *sim = cruising(test);

	sim->flow.ack.tail_loss = true;
	bbr3_on_ack(&sim->flow.bbr, &sim->flow.ack);
	pathsim_run(sim, 200);
	PATHSIM_EXPECT_BETWEEN(test, sim->flow.bbr.inflight_shortterm,
			       2 * BDP * 7 / 10, (2 * BDP + 4) * 7 / 10);
	PATHSIM_EXPECT_BETWEEN(test, pathsim_kbps(sim, sim->flow.bbr.bw_shortterm), 9700, 10000);
}

static void probe_tolerates_two_percent_loss(struct kunit *test)
{
	struct pathsim *sim = cruising(test);
	struct bbr3_ack *ack = &sim->flow.ack;

	KUNIT_ASSERT_TRUE(test, pathsim_enter(sim, BBR3_PROBE_UP, 4000));
	ack->newly_lost = 1;
	ack->lost = 1;
	ack->delivered = 49;
	bbr3_on_ack(&sim->flow.bbr, ack);
	KUNIT_EXPECT_EQ(test, sim->flow.bbr.state, BBR3_PROBE_UP);
	ack->delivered = 48;
	bbr3_on_ack(&sim->flow.bbr, ack);
	KUNIT_EXPECT_NE(test, sim->flow.bbr.state, BBR3_PROBE_UP);
}

static void any_loss_ends_startup_without_sack(struct kunit *test)
{
	struct pathsim *sim = pathsim_new(test, PATHSIM_VANILLA, PATHSIM_LINK);

	pathsim_run(sim, 100);
	bbr3_on_recovery_start(&sim->flow.bbr);
	sim->flow.ack.newly_lost = 1;
	bbr3_on_ack(&sim->flow.bbr, &sim->flow.ack);
	KUNIT_EXPECT_FALSE(test, sim->flow.bbr.full_bw_reached);
	sim->flow.ack.has_sack = false;
	bbr3_on_ack(&sim->flow.bbr, &sim->flow.ack);
	KUNIT_EXPECT_TRUE(test, sim->flow.bbr.full_bw_reached);
}

static void first_rtt_replaces_the_guess(struct kunit *test)
{
	struct pathsim *sim = pathsim_new(test, PATHSIM_VANILLA, PATHSIM_LINK);
	struct bbr3 *bbr = &sim->flow.bbr;
	u64 informed_rate = bbr->pacing_rate;

	bbr3_init(bbr, pathsim_now_us(sim), sim->flow.delivered, 10, 0, sim->link.mss);
	KUNIT_EXPECT_GT(test, bbr->pacing_rate, 40 * informed_rate);
	KUNIT_ASSERT_TRUE(test, pathsim_ack(sim, 100));
	KUNIT_EXPECT_EQ(test, bbr->pacing_rate, informed_rate);
}

static void pause_ends_probe_rtt(struct kunit *test)
{
	struct pathsim *sim = cruising(test);

	KUNIT_ASSERT_TRUE(test, pathsim_enter(sim, BBR3_PROBE_RTT, 6000));
	pathsim_offer(sim, &sim->flow, PATHSIM_PAUSED);
	pathsim_run(sim, 500);
	KUNIT_ASSERT_EQ(test, sim->flow.bbr.state, BBR3_PROBE_RTT);
	pathsim_offer(sim, &sim->flow, PATHSIM_UNLIMITED);
	pathsim_run(sim, 1);
	KUNIT_EXPECT_EQ(test, sim->flow.bbr.state, BBR3_PROBE_CRUISE);
	KUNIT_EXPECT_GE(test, sim->flow.bbr.cwnd, 2 * BDP);
}

static struct kunit_case signals_cases[] = {
	KUNIT_CASE(ecn_ends_startup),
	KUNIT_CASE(ecn_ends_a_probe),
	KUNIT_CASE(ecn_cuts_the_window_while_cruising),
	KUNIT_CASE(tail_loss_sets_the_shortterm_bounds),
	KUNIT_CASE(probe_tolerates_two_percent_loss),
	KUNIT_CASE(any_loss_ends_startup_without_sack),
	KUNIT_CASE(first_rtt_replaces_the_guess),
	KUNIT_CASE(pause_ends_probe_rtt),
	{}
};

static struct kunit_suite signals_suite = {
	.name = "mountain_bbr3_signals",
	.test_cases = signals_cases,
};

kunit_test_suite(signals_suite);

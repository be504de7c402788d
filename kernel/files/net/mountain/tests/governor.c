// SPDX-License-Identifier: GPL-2.0-only
/* The governor on a simulated path, in both of its uses. */
#include "pathsim.h"

static const enum pathsim_control uses[] = { PATHSIM_BRAKED, PATHSIM_GOVERNED };

static void name_use(const enum pathsim_control *control, char *name)
{
	strscpy(name, *control == PATHSIM_BRAKED ? "upload" : "download", KUNIT_PARAM_DESC_SIZE);
}

KUNIT_ARRAY_PARAM(use, uses, name_use);

static struct pathsim *settled(struct kunit *test)
{
	const enum pathsim_control *control = test->param_value;
	struct pathsim *sim = pathsim_new(test, *control, PATHSIM_LINK);

	pathsim_run(sim, 8000);
	KUNIT_ASSERT_TRUE(test, sim->flow.events & GOVERNOR_ENGAGED);
	sim->flow.events = 0;
	return sim;
}

/* The same sender without the governor */
static struct pathsim *ungoverned(struct kunit *test)
{
	const enum pathsim_control *control = test->param_value;

	return pathsim_new(test, *control == PATHSIM_BRAKED ? PATHSIM_VANILLA : PATHSIM_AIMD,
			   PATHSIM_LINK);
}

/* The link is nearly full, with a queue of at most @packets on average. */
static void expect_full_and_short(struct kunit *test, struct pathsim *sim, u32 packets)
{
	struct pathsim_result result = pathsim_run(sim, 5000);

	KUNIT_EXPECT_EQ(test, sim->flow.brake.governor.mode, GOVERNOR_HOLD);
	KUNIT_EXPECT_GE(test, result.kbps, sim->link.kbps * 95 / 100);
	KUNIT_EXPECT_LE(test, result.queue_us * NSEC_PER_USEC,
			packets * pathsim_packet_ns(&sim->link, sim->link.kbps));
}

static void keeps_the_queue_short(struct kunit *test)
{
	struct pathsim *sim = settled(test);

	expect_full_and_short(test, sim, 5);
	KUNIT_EXPECT_EQ(test, sim->flow.events & (GOVERNOR_RIVAL | GOVERNOR_LONGER_PATH), 0);
	PATHSIM_EXPECT_BETWEEN(test, sim->flow.brake.governor.limit / sim->link.mss,
			       PATHSIM_BDP * 3 / 4, PATHSIM_BDP + 8);
	KUNIT_EXPECT_GT(test, pathsim_run(ungoverned(test), 4000).queue_us, 5000);
}

static void follows_a_fall(struct kunit *test)
{
	struct pathsim *sim = settled(test);

	sim->link.kbps = 2000;
	pathsim_run(sim, 1000);
	expect_full_and_short(test, sim, 4);
	KUNIT_EXPECT_FALSE(test, sim->flow.events & GOVERNOR_RIVAL);
}

static void follows_a_rise(struct kunit *test)
{
	struct pathsim *sim = settled(test);

	sim->link.kbps = 25000;
	pathsim_run(sim, sim->flow.control == PATHSIM_BRAKED ? 1000 : 2000);
	expect_full_and_short(test, sim, 10);
}

static void accepts_a_longer_path(struct kunit *test)
{
	struct pathsim *sim = settled(test);

	sim->link.rtt_us = 80000;
	pathsim_run(sim, 5000);
	KUNIT_EXPECT_TRUE(test, sim->flow.events & GOVERNOR_LONGER_PATH);
	expect_full_and_short(test, sim, 6);
}

static u32 kbps_beside_rival(struct pathsim *sim)
{
	sim->link.buffer = 100;
	pathsim_offer(sim, &sim->rival, PATHSIM_UNLIMITED);
	return pathsim_run(sim, 60000).kbps;
}

static void yields_to_a_rival_and_resumes(struct kunit *test)
{
	struct pathsim *sim = settled(test), *plain = ungoverned(test);
	u32 share_kbps;

	pathsim_run(plain, 8000);
	share_kbps = kbps_beside_rival(plain);
	/* One run's share varies widely; the lab measures it. Holding on would leave a tenth. */
	KUNIT_EXPECT_GE(test, kbps_beside_rival(sim), share_kbps / 3);
	KUNIT_EXPECT_TRUE(test, sim->flow.events & GOVERNOR_RIVAL);
	KUNIT_EXPECT_EQ(test, sim->flow.brake.governor.mode, GOVERNOR_YIELD);

	pathsim_offer(sim, &sim->rival, PATHSIM_PAUSED);
	pathsim_run(sim, 6000);
	expect_full_and_short(test, sim, 5);
}

static void leaves_a_flow_without_a_queue_alone(struct kunit *test)
{
	const enum pathsim_control *control = test->param_value;
	struct pathsim *sim = pathsim_new(test, *control, PATHSIM_LINK);

	pathsim_offer(sim, &sim->flow, 2000);
	KUNIT_EXPECT_GE(test, pathsim_run(sim, 5000).kbps, 1900);
	KUNIT_EXPECT_EQ(test, sim->flow.events, GOVERNOR_EPOCH);
	KUNIT_EXPECT_EQ(test, sim->flow.brake.governor.limit, GOVERNOR_NO_LIMIT);
}

/* As when someone had filled the other direction for a while */
static void forgets_its_reserve_in_a_calm(struct kunit *test)
{
	struct pathsim *sim = settled(test);

	sim->flow.brake.governor.meter.reserve_us = USEC_PER_SEC;
	pathsim_offer(sim, &sim->flow, PATHSIM_PAUSED);
	pathsim_run(sim, 20000);
	pathsim_offer(sim, &sim->flow, PATHSIM_UNLIMITED);
	pathsim_run(sim, 8000);
	KUNIT_EXPECT_TRUE(test, sim->flow.events & GOVERNOR_CALM);
	expect_full_and_short(test, sim, 5);
}

static void bbr3_keeps_its_speed_through_random_loss(struct kunit *test)
{
	struct pathsim *sim = pathsim_new(test, PATHSIM_BRAKED, PATHSIM_LINK);

	pathsim_run(sim, 2000);
	sim->link.drop_every = 100;
	KUNIT_EXPECT_GE(test, pathsim_run(sim, 12000).kbps, sim->link.kbps * 85 / 100);
}

static struct pathsim_result policed_later(struct kunit *test, enum pathsim_control control)
{
	struct pathsim *sim = pathsim_new(test, control, PATHSIM_LINK);

	pathsim_run(sim, 4000);
	sim->link.policer_kbps = 5000;
	sim->link.policer_burst = 20;
	pathsim_run(sim, 2000);
	return pathsim_run(sim, 10000);
}

static void bbr3_obeys_a_policer_that_starts_after_a_queue(struct kunit *test)
{
	struct pathsim_result braked = policed_later(test, PATHSIM_BRAKED);
	struct pathsim_result plain = policed_later(test, PATHSIM_VANILLA);

	KUNIT_EXPECT_LE(test, braked.loss_permille, plain.loss_permille + 10 * BBR3_LOSS_PERCENT);
	KUNIT_EXPECT_GE(test, braked.kbps, plain.kbps * 92 / 100);
}

static struct kunit_case governor_cases[] = {
	KUNIT_CASE_PARAM(keeps_the_queue_short, use_gen_params),
	KUNIT_CASE_PARAM(follows_a_fall, use_gen_params),
	KUNIT_CASE_PARAM(follows_a_rise, use_gen_params),
	KUNIT_CASE_PARAM(accepts_a_longer_path, use_gen_params),
	KUNIT_CASE_PARAM(yields_to_a_rival_and_resumes, use_gen_params),
	KUNIT_CASE_PARAM(leaves_a_flow_without_a_queue_alone, use_gen_params),
	KUNIT_CASE_PARAM(forgets_its_reserve_in_a_calm, use_gen_params),
	KUNIT_CASE(bbr3_keeps_its_speed_through_random_loss),
	KUNIT_CASE(bbr3_obeys_a_policer_that_starts_after_a_queue),
	{}
};

static struct kunit_suite governor_suite = {
	.name = "mountain_governor",
	.test_cases = governor_cases,
};

kunit_test_suite(governor_suite);

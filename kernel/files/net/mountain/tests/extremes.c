// SPDX-License-Identifier: GPL-2.0-only
/* Extreme paths, and samples that no honest path would give.
 *
 * A division by zero would stop the kernel, and UBSAN reports bad shifts, so
 * neither needs an assertion.
 */
#include "pathsim.h"

#define MIN_MSS		48U
#define SEEDS		24
#define BAD_SAMPLES	1500

static const enum pathsim_control controls[] = {
	PATHSIM_VANILLA, PATHSIM_BRAKED, PATHSIM_GOVERNED
};

static void name_control(const enum pathsim_control *control, char *name)
{
	static const char * const names[] = { "bbr3vanilla", "bbr3", "download" };

	strscpy(name, names[*control], KUNIT_PARAM_DESC_SIZE);
}

KUNIT_ARRAY_PARAM(control, controls, name_control);

static void fills_extreme_paths(struct kunit *test)
{
	static const struct {
		u32 kbps, rtt_us, mss, ms;
	} paths[] = {
		{ 10, 100000, 48, 60000 },
		{ 10, 100000, 1448, 300000 },
		{ 1000, 3000000, 1448, 90000 },
		{ 100000, 1, 1448, 200 },
		{ 100000000, 20, 1448, 2 },
		{ 100000000, 2000, 65535, 100 },
	};
	const enum pathsim_control *control = test->param_value;
	struct pathsim *sim = pathsim_new(test, *control, PATHSIM_LINK);
	u32 i;

	for (i = 0; i < ARRAY_SIZE(paths); i++) {
		pathsim_restart(sim, *control, (struct pathsim_link){
			.kbps = paths[i].kbps, .rtt_us = paths[i].rtt_us, .mss = paths[i].mss,
			.buffer = 500,
		});
		pathsim_run(sim, paths[i].ms);
		KUNIT_EXPECT_GE_MSG(test, pathsim_run(sim, paths[i].ms).kbps,
				    paths[i].kbps / 10 * 7, "path %u", i);
	}
}

static bool one_in(struct rnd_state *random, u32 n)
{
	return prandom_u32_state(random) % n == 0;
}

/* Up to @bits wide, with every magnitude as likely as another, and often 0 or the most. */
static u32 wild(struct rnd_state *random, u32 bits)
{
	u32 most = U32_MAX >> (32 - bits), choice = prandom_u32_state(random) % (bits + 4);

	if (choice >= bits)
		return choice & 1 ? most : 0;
	return (prandom_u32_state(random) & most) >> choice;
}

/* Time only moves forward, and the MSS is one that TCP allows. All else is free. */
static void invent_ack(struct pathsim *sim, u32 time_bits, struct mountain_sample *sample)
{
	struct rnd_state *random = &sim->random;
	struct bbr3_ack *ack = &sim->flow.ack;
	u32 newly_acked = wild(random, 24), delivered = wild(random, 31);

	sim->now_ns += (u64)wild(random, time_bits) * NSEC_PER_USEC;
	sim->flow.delivered += newly_acked;
	*ack = (struct bbr3_ack){
		.now_us		 = pathsim_now_us(sim),
		.total_delivered = sim->flow.delivered,
		.prior_delivered = sim->flow.delivered - delivered,
		.delivered	 = delivered,
		.newly_acked	 = newly_acked,
	};
	ack->mss = max(wild(random, 16), MIN_MSS);
	ack->lost = one_in(random, 4) ? wild(random, 32) : 0;
	ack->newly_lost = one_in(random, 8) ? wild(random, 32) : 0;
	ack->delivery_rate = min(wild(random, 32), U32_MAX - 1);
	ack->inflight = wild(random, 30);
	ack->rtt_us = one_in(random, 8) ? -1 : wild(random, 31);
	ack->app_limited = one_in(random, 4);
	ack->cwnd_limited = one_in(random, 2);
	ack->has_sack = !one_in(random, 8);
	ack->tail_loss = one_in(random, 32);
	ack->ecn_mark = one_in(random, 32);

	*sample = (struct mountain_sample){
		.now_us		= ack->now_us,
		.bytes		= ack->newly_acked * ack->mss,
		.mss		= ack->mss,
		.committed	= ack->inflight * ack->mss,
		.rtt_us		= max(ack->rtt_us, 0),
	};
	sample->one_way_us = wild(random, 32);
	sample->has_one_way = !one_in(random, 16);
}

static void invent_event(struct pathsim *sim)
{
	struct pathsim_flow *flow = &sim->flow;
	u32 choice = prandom_u32_state(&sim->random) % 64;
	u64 probe_at_us = flow->bbr.probe_at_us;

	if (choice == 0)
		bbr3_on_recovery_start(&flow->bbr);
	else if (choice == 1)
		bbr3_on_recovery_end(&flow->bbr);
	else if (choice == 2)
		bbr3_on_spurious_loss(&flow->bbr, flow->delivered);
	else if (choice == 3)
		bbr3_on_idle_restart(&flow->bbr, flow->ack.now_us, flow->delivered, flow->ack.mss);
	pathsim_redraw_wait(sim, flow, probe_at_us);
}

static void feed_nonsense(struct kunit *test, struct pathsim *sim, u32 seed)
{
	const struct bbr3_brake_params params = {
		.alpha = seed % 3 * 50, .ceiling = seed % 4 * 30, .floor = seed % 5 * 25
	};
	struct pathsim_flow *flow = &sim->flow;
	struct mountain_sample sample;
	u32 i;

	prandom_seed_state(&sim->random, seed);
	for (i = 0; i < BAD_SAMPLES; i++) {
		invent_ack(sim, 9 + seed % 24, &sample);
		invent_event(sim);
		flow->aimd_cwnd = 4;
		pathsim_control(sim, flow, &params, &sample);

		KUNIT_ASSERT_TRUE_MSG(test, in_range(flow->output.cwnd, 2, BBR3_MAX_CWND - 1) &&
				      flow->output.pacing_rate && flow->bbr.state < BBR3_NO_STATE &&
				      flow->brake.governor.limit >= 2 * MIN_MSS,
				      "seed %u, sample %u: cwnd %u, rate %llu, limit %u", seed, i,
				      flow->output.cwnd, flow->output.pacing_rate,
				      flow->brake.governor.limit);
	}
}

static void recovers_from_nonsense(struct kunit *test)
{
	const enum pathsim_control *control = test->param_value;
	struct pathsim_link link = PATHSIM_LINK;
	struct pathsim *sim;
	u32 seed;

	/* A BDP of 21 packets: the least window would give a fifth of the link. */
	link.kbps = 2000;
	link.rtt_us = 100000;
	link.buffer = 50;
	sim = pathsim_new(test, *control, link);
	for (seed = 0; seed < SEEDS; seed++) {
		pathsim_restart(sim, *control, link);
		feed_nonsense(test, sim, seed);
		/* The transport is sane again, and sends its first packets unasked. */
		sim->flow.output.cwnd = 4;
		sim->flow.aimd_cwnd = 4;
		pathsim_run(sim, 60000);
		KUNIT_EXPECT_GE_MSG(test, pathsim_run(sim, 10000).kbps, 1200, "seed %u", seed);
	}
}

/* Clocks that run fast or slow, step, or are noise, on a path that is otherwise sane */
static void survives_a_false_clock(struct kunit *test)
{
	static const struct pathsim_clock clocks[] = {
		{ .percent = -100 }, { .percent = -1 }, { .percent = 1 }, { .percent = 900 },
		{ .offset_us = 1U << 31 }, { .offset_us = 50000 }, { .offset_us = -50000 },
		{ .noise_us = 20000 }, { .noise_us = U32_MAX },
	};
	const enum pathsim_control *control = test->param_value;
	struct pathsim *sim = pathsim_new(test, *control, PATHSIM_LINK);
	u32 i;

	for (i = 0; i < ARRAY_SIZE(clocks); i++) {
		pathsim_restart(sim, *control, PATHSIM_LINK);
		pathsim_run(sim, 2000);
		sim->peer_clock = clocks[i];
		pathsim_run(sim, 3000);
		KUNIT_EXPECT_GE_MSG(test, pathsim_run(sim, 5000).kbps, 9000, "clock %u", i);
	}
}

static struct kunit_case extremes_cases[] = {
	KUNIT_CASE_PARAM(fills_extreme_paths, control_gen_params),
	KUNIT_CASE_PARAM(recovers_from_nonsense, control_gen_params),
	KUNIT_CASE_PARAM(survives_a_false_clock, control_gen_params),
	{}
};

static struct kunit_suite extremes_suite = {
	.name = "mountain_extremes",
	.test_cases = extremes_cases,
};

kunit_test_suite(extremes_suite);

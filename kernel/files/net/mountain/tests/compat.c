// SPDX-License-Identifier: GPL-2.0-only
/* The differences between versions of Linux that a compiler would not notice. */
#include <kunit/test.h>

#include "../compat.h"

static void count_start(struct sock *sk)
{
	(*(u32 *)inet_csk_ca(sk))++;
}

MOUNTAIN_DECLARE_TX_START(count_start);

static void the_start_of_a_flight_is_heard(struct kunit *test)
{
	static const struct tcp_congestion_ops ops = { MOUNTAIN_TX_START_OP(count_start) };
	struct sock *sk = kunit_kzalloc(test, sizeof(struct tcp_sock), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, sk);
	inet_csk(sk)->icsk_ca_ops = &ops;
	tcp_ca_event(sk, CA_EVENT_LOSS);
	KUNIT_EXPECT_EQ(test, *(u32 *)inet_csk_ca(sk), 0);
	tcp_ca_event(sk, CA_EVENT_TX_START);
	KUNIT_EXPECT_EQ(test, *(u32 *)inet_csk_ca(sk), 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(the_start_of_a_flight_is_heard),
	{}
};

static struct kunit_suite compat_suite = {
	.name = "mountain_compat",
	.test_cases = cases,
};

kunit_test_suite(compat_suite);

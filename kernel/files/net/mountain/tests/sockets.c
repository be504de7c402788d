// SPDX-License-Identifier: GPL-2.0-only
/* Sockets that come to Mountain with a past. */
#include <kunit/test.h>
#include <net/mountain.h>
#include <net/tcp.h>

#define RTT_US	50000

/* Just enough of a socket for a congestion control's callbacks. */
static struct sock *make_socket(struct kunit *test, const char *algorithm)
{
	struct sock *sk = kunit_kzalloc(test, sizeof(struct tcp_sock), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, sk);
	rcu_read_lock();
	inet_csk(sk)->icsk_ca_ops = tcp_ca_find(algorithm);
	rcu_read_unlock();
	KUNIT_ASSERT_NOT_NULL(test, inet_csk(sk)->icsk_ca_ops);
	sock_net_set(sk, &init_net);
	sk->sk_max_pacing_rate = ULONG_MAX;
	sk->sk_userlocks = SOCK_SNDBUF_LOCK;
	tcp_sk(sk)->mss_cache = TCP_MSS_DEFAULT;
	tcp_sk(sk)->snd_cwnd_clamp = U32_MAX;
	return sk;
}

static void expect_path_forgotten(struct kunit *test, struct sock *sk, void (*end)(struct sock *))
{
	struct tcp_sock *tp = tcp_sk(sk);

	minmax_reset(&tp->rtt_min, tcp_jiffies32, RTT_US);
	tp->srtt_us = RTT_US << 3;
	end(sk);	/* of an algorithm or a socket, whose figures are still reported */
	KUNIT_EXPECT_EQ(test, tcp_min_rtt(tp), RTT_US);
	tp->srtt_us = 0;	/* as tcp_disconnect() does first */
	end(sk);
	KUNIT_EXPECT_EQ(test, tcp_min_rtt(tp), U32_MAX);
}

static void a_disconnect_forgets_the_path(struct kunit *test)
{
	struct sock *sk = make_socket(test, "bbr3");

	expect_path_forgotten(test, sk, inet_csk(sk)->icsk_ca_ops->release);
	expect_path_forgotten(test, sk, mountain_rx_reset);
}

#if IS_BUILTIN(CONFIG_MOUNTAIN_LOSSY)
static void lossy_starts_without_init(struct kunit *test)
{
	const struct rate_sample sample = { .acked_sacked = 1, .rtt_us = RTT_US };
	struct sock *sk = make_socket(test, "lossy");
	int i;

	inet_csk(sk)->icsk_ca_initialized = 1;	/* by the algorithm that a route replaced */
	for (i = 0; i < 2; i++)
		inet_csk(sk)->icsk_ca_ops->cong_control(sk, 0, 0, &sample);
	KUNIT_EXPECT_EQ(test, tcp_snd_cwnd(tcp_sk(sk)), TCP_INIT_CWND);
	KUNIT_EXPECT_GT(test, sk->sk_pacing_rate, 0);
}
#endif

static struct kunit_case cases[] = {
	KUNIT_CASE(a_disconnect_forgets_the_path),
#if IS_BUILTIN(CONFIG_MOUNTAIN_LOSSY)
	KUNIT_CASE(lossy_starts_without_init),
#endif
	{}
};

static struct kunit_suite sockets_suite = {
	.name = "mountain_sockets",
	.test_cases = cases,
};

kunit_test_suite(sockets_suite);

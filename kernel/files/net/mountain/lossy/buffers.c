// SPDX-License-Identifier: GPL-2.0-only
/* Socket buffers that cover head-of-line blocking, and net.mountain.lossy_buffer_max.
 *
 * Both ends hold everything behind the oldest hole. At 20% loss the unluckiest
 * packet of a round takes five tries, so that is five BDPs or more, where Linux
 * plans for two. Buffers here follow the span that is in fact outstanding.
 */
#include <linux/sizes.h>
#include <net/proto_memory.h>
#include <net/tcp.h>

#include "buffers.h"

#define DEFAULT_MAX	SZ_64M
#define MAX_PER_HELD	8
#define MAX_PER_PASSED	16

static int largest_max = SZ_1G;

/* A peer can stretch the span at no cost. So a buffer stays in proportion to the
 * memory @held, and above @stock_max to the bytes that have @passed through it.
 */
static u64 earned(int held, s64 passed, int stock_max)
{
	return min((s64)held * MAX_PER_HELD, max_t(s64, passed * MAX_PER_PASSED, stock_max));
}

/* @wanted within the limit, or 0 if the buffer is to stay at @size. */
static int allowed(struct sock *sk, int size, u64 wanted)
{
	wanted = min_t(u64, wanted, lossy_buffer_max(sk));
	if (wanted <= size)
		return 0;
	if (tcp_under_memory_pressure(sk) || sk_memory_allocated(sk) >= sk_prot_mem_limits(sk, 0)) {
		mountain_count(sk, MOUNTAIN_LOSSY_BUFFER_DENIED, 1);
		return 0;
	}
	return wanted;
}

void lossy_grow_sndbuf(struct sock *sk)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	s64 held = (s64)sk->sk_wmem_queued - (tp->write_seq - tp->snd_nxt);
	u64 wanted = max(held, 0LL) + (u64)tcp_snd_cwnd(tp) * tp->mss_cache / 2;
	u64 limit;
	int size;

	if (sk->sk_userlocks & SOCK_SNDBUF_LOCK)
		return;
	/* A writer sleeps until a third of the buffer is free. */
	wanted += wanted / 2;
	limit = earned(sk->sk_wmem_queued, tp->bytes_acked,
		       READ_ONCE(sock_net(sk)->ipv4.sysctl_tcp_wmem[2]));
	size = allowed(sk, sk->sk_sndbuf, min(wanted, limit));
	if (size)
		WRITE_ONCE(sk->sk_sndbuf, size);
}

/* Whenever TCP wants a larger buffer it also applies tcp_wmem, and would shrink ours. */
u32 lossy_sndbuf_expand(struct sock *sk)
{
	return sk->sk_sndbuf < READ_ONCE(sock_net(sk)->ipv4.sysctl_tcp_wmem[2]) ? 2 : 0;
}

void lossy_grow_rcvbuf(struct sock *sk)
{
	struct tcp_sock *tp = tcp_sk(sk);
	u64 window, wanted, limit;
	int size;

	if (RB_EMPTY_ROOT(&tp->out_of_order_queue) || (sk->sk_userlocks & SOCK_RCVBUF_LOCK) ||
	    !READ_ONCE(sock_net(sk)->ipv4.sysctl_tcp_moderate_rcvbuf) || sk_is_mptcp(sk))
		return;
	/* TCP takes the span off the window that it offers, though that includes
	 * it. And the span may double or triple before the sender hears of it.
	 */
	window = 4ULL * (TCP_SKB_CB(tp->ooo_last_skb)->end_seq - tp->rcv_nxt);
	window = min_t(u64, window, 2ULL * U16_MAX << tp->rx_opt.rcv_wscale);
	wanted = div_u64(window << TCP_RMEM_TO_WIN_SCALE, tp->scaling_ratio ?: 1);
	/* Only what the program has read counts, which is nothing before accept(). */
	limit = earned(sk_rmem_alloc_get(sk), tp->bytes_received - (tp->rcv_nxt - tp->copied_seq),
		       READ_ONCE(sock_net(sk)->ipv4.sysctl_tcp_rmem[2]));
	size = allowed(sk, sk->sk_rcvbuf, min(wanted, limit));
	if (!size)
		return;
	WRITE_ONCE(sk->sk_rcvbuf, size);
	WRITE_ONCE(tp->window_clamp, tcp_win_from_space(sk, size));
	tp->rcv_ssthresh = max(tp->rcv_ssthresh, tp->window_clamp);
}

void lossy_shrink_buffers(struct sock *sk)
{
	int wmem_max = READ_ONCE(sock_net(sk)->ipv4.sysctl_tcp_wmem[2]);
	int rmem_max = READ_ONCE(sock_net(sk)->ipv4.sysctl_tcp_rmem[2]);

	if (!(sk->sk_userlocks & SOCK_SNDBUF_LOCK) && sk->sk_sndbuf > wmem_max)
		WRITE_ONCE(sk->sk_sndbuf, wmem_max);
	/* A live connection has offered its window, and would have to drop what fills it. */
	if (!(sk->sk_userlocks & SOCK_RCVBUF_LOCK) && sk->sk_rcvbuf > rmem_max &&
	    sk->sk_state == TCP_CLOSE)
		WRITE_ONCE(sk->sk_rcvbuf, rmem_max);
}

static const struct ctl_table buffer_max_model = {
	.procname	= "lossy_buffer_max",
	.maxlen		= sizeof(int),
	.proc_handler	= proc_dointvec_minmax,
	.extra1		= SYSCTL_ZERO,
	.extra2		= &largest_max,
};

static int lossy_net_init(struct net *net)
{
	struct mountain_net *mountain = mountain_net(net);

	mountain->lossy_buffer_max = net_eq(net, &init_net) ? DEFAULT_MAX :
				     READ_ONCE(mountain_net(&init_net)->lossy_buffer_max);
	return mountain_sysctl_add(&mountain->lossy_sysctl, net, "net/mountain", &buffer_max_model,
				   &mountain->lossy_buffer_max);
}

static void lossy_net_exit(struct net *net)
{
	mountain_sysctl_remove(&mountain_net(net)->lossy_sysctl);
}

struct pernet_operations lossy_buffer_net_ops = {
	.init = lossy_net_init,
	.exit = lossy_net_exit,
};

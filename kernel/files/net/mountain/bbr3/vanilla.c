// SPDX-License-Identifier: GPL-2.0-only
/* The bbr3vanilla congestion control: BBRv3 and nothing more. */
#include <linux/module.h>

#include "../core.h"
#include "sock.h"

static void vanilla_init(struct sock *sk)
{
	bbr3_sock_release(sk);
	bbr3_sock_start(sk, sizeof(struct bbr3_flow));
}

static void vanilla_control(struct sock *sk, u32 ack_seq, int flag, const struct rate_sample *rs)
{
	struct bbr3_output output;
	struct bbr3_ack ack;

	if (unlikely(!bbr3_sock_flow(sk))) {
		if (inet_csk(sk)->icsk_ca_initialized)
			vanilla_init(sk);
		return;
	}
	bbr3_sock_read_ack(sk, rs, &ack);
	bbr3_sock_ack(sk, &ack, &output);
	bbr3_sock_apply(sk, &output);
}

static struct tcp_congestion_ops vanilla_ops __read_mostly = {
	.name		= "bbr3vanilla",
	.init		= vanilla_init,
	.release	= bbr3_sock_release,
	.cong_control	= vanilla_control,
	BBR3_SHARED_OPS,
};

static int __init vanilla_register(void)
{
	return mountain_is_off() ? -ENODEV : tcp_register_congestion_control(&vanilla_ops);
}

static void __exit vanilla_unregister(void)
{
	tcp_unregister_congestion_control(&vanilla_ops);
}

module_init(vanilla_register);
module_exit(vanilla_unregister);

MODULE_DESCRIPTION("TCP BBRv3");
MODULE_LICENSE("GPL");

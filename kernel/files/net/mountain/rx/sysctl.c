// SPDX-License-Identifier: GPL-2.0-only
/* net.mountain.rx_brake, per network namespace, and the static key behind the hooks. */
#include <linux/mutex.h>
#include <linux/sysctl.h>
#include <net/mountain.h>

#include "../core.h"

DEFINE_STATIC_KEY_FALSE(mountain_rx_key);

/* Keeps the key's count equal to the number of namespaces with the brake on. */
static DEFINE_MUTEX(switch_lock);

static void set_switch(u8 *rx_brake, u8 on)
{
	mutex_lock(&switch_lock);
	if (on && !*rx_brake)
		static_branch_inc(&mountain_rx_key);
	else if (!on && *rx_brake)
		static_branch_dec(&mountain_rx_key);
	WRITE_ONCE(*rx_brake, on);
	mutex_unlock(&switch_lock);
}

static int __maybe_unused proc_rx_brake(const struct ctl_table *table, int write, void *buffer,
					size_t *length, loff_t *position)
{
	u8 on = READ_ONCE(*(u8 *)table->data);
	struct ctl_table copy = *table;
	int err;

	copy.data = &on;
	err = proc_dou8vec_minmax(&copy, write, buffer, length, position);
	if (!err && write)
		set_switch(table->data, on);
	return err;
}

static int rx_net_init(struct net *net)
{
	struct mountain_net *mountain = mountain_net(net);

	set_switch(&mountain->rx_brake,
		   net_eq(net, &init_net) || READ_ONCE(mountain_net(&init_net)->rx_brake));
#ifdef CONFIG_SYSCTL
	mountain->rx_table = (struct ctl_table){
		.procname	= "rx_brake",
		.data		= &mountain->rx_brake,
		.maxlen		= sizeof(mountain->rx_brake),
		.mode		= 0644,
		.proc_handler	= proc_rx_brake,
		.extra1		= SYSCTL_ZERO,
		.extra2		= SYSCTL_ONE,
	};
	mountain->rx_sysctl = register_net_sysctl_sz(net, "net/mountain", &mountain->rx_table, 1);
	if (!mountain->rx_sysctl) {
		set_switch(&mountain->rx_brake, 0);
		return -ENOMEM;
	}
#endif
	return 0;
}

static void rx_net_exit(struct net *net)
{
	struct mountain_net *mountain = mountain_net(net);

	unregister_net_sysctl_table(mountain->rx_sysctl);
	set_switch(&mountain->rx_brake, 0);
}

static struct pernet_operations rx_net_ops = {
	.init = rx_net_init,
	.exit = rx_net_exit,
};

static int __init rx_init(void)
{
	return mountain_is_off() ? 0 : register_pernet_subsys(&rx_net_ops);
}
device_initcall(rx_init);

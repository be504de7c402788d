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

static int proc_rx_brake(const struct ctl_table *table, int write, void *buffer, size_t *length,
			 loff_t *position)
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

static const struct ctl_table rx_brake_model = {
	.procname	= "rx_brake",
	.maxlen		= sizeof(u8),
	.proc_handler	= proc_rx_brake,
	.extra1		= SYSCTL_ZERO,
	.extra2		= SYSCTL_ONE,
};

static int rx_net_init(struct net *net)
{
	struct mountain_net *mountain = mountain_net(net);
	int err;

	set_switch(&mountain->rx_brake,
		   net_eq(net, &init_net) || READ_ONCE(mountain_net(&init_net)->rx_brake));
	err = mountain_sysctl_add(&mountain->rx_sysctl, net, "net/mountain", &rx_brake_model,
				  &mountain->rx_brake);
	if (err)
		set_switch(&mountain->rx_brake, 0);
	return err;
}

static void rx_net_exit(struct net *net)
{
	struct mountain_net *mountain = mountain_net(net);

	mountain_sysctl_remove(&mountain->rx_sysctl);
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

// SPDX-License-Identifier: GPL-2.0-only
/* Mountain's master switch, and its state in each network namespace. */
#include <linux/module.h>

#include "core.h"

unsigned int mountain_net_id __read_mostly;
EXPORT_SYMBOL_GPL(mountain_net_id);

static bool off __ro_after_init;

#ifndef MODULE
static int __init parse_switch(char *value)
{
	bool on;

	if (kstrtobool(value, &on))
		pr_warn("mountain: ignoring a mountain= that is neither on nor off\n");
	else
		off = !on;
	return 0;
}
early_param("mountain", parse_switch);
#endif

/* After mountain=off no part registers anything, so the kernel is stock. */
bool mountain_is_off(void)
{
	return off;
}
EXPORT_SYMBOL_GPL(mountain_is_off);

static struct pernet_operations mountain_net_ops = {
	.init	= mountain_counters_init,
	.exit	= mountain_counters_exit,
	.id	= &mountain_net_id,
	.size	= sizeof(struct mountain_net),
};

static int __init mountain_init(void)
{
	return off ? 0 : register_pernet_subsys(&mountain_net_ops);
}

static void __exit mountain_exit(void)
{
	unregister_pernet_subsys(&mountain_net_ops);
}

/* Before any part, and so that namespaces lose this state after TCP's own. */
subsys_initcall(mountain_init);
module_exit(mountain_exit);

MODULE_DESCRIPTION("Counters and queue control shared by Mountain's parts");
MODULE_LICENSE("GPL");

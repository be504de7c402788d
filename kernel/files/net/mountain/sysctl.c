// SPDX-License-Identifier: GPL-2.0-only
/* Sysctls that each network namespace has its own copy of. */
#include <linux/export.h>
#include <net/net_namespace.h>

#include "core.h"

/* Register a copy of @model under @path, with its value at @data. */
int mountain_sysctl_add(struct mountain_sysctl *sysctl, struct net *net, const char *path,
			const struct ctl_table *model, void *data)
{
	sysctl->table = *model;
	sysctl->table.data = data;
	sysctl->table.mode = 0644;
	sysctl->header = register_net_sysctl_sz(net, path, &sysctl->table, 1);
	return sysctl->header || !IS_ENABLED(CONFIG_SYSCTL) ? 0 : -ENOMEM;
}
EXPORT_SYMBOL_GPL(mountain_sysctl_add);

/* Waits for readers and writers. Harmless on a zeroed @sysctl, or if adding it failed. */
void mountain_sysctl_remove(struct mountain_sysctl *sysctl)
{
	if (sysctl->header)
		unregister_net_sysctl_table(sysctl->header);
	sysctl->header = NULL;
}
EXPORT_SYMBOL_GPL(mountain_sysctl_remove);

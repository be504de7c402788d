// SPDX-License-Identifier: GPL-2.0-only
/* Make bbr3 and fq the defaults.
 *
 * Linux's own options for this are choices that an existing .config has
 * already made, and that mountain=off could not take back.
 */
#include <net/pkt_sched.h>
#include <net/tcp.h>

#include "core.h"

static int __init mountain_set_defaults(void)
{
	if (mountain_is_off())
		return 0;
	return tcp_set_default_congestion_control(&init_net, "bbr3") ?: qdisc_set_default("fq");
}

/* After Linux has set its own, and before any sysctl from the user. */
late_initcall_sync(mountain_set_defaults);

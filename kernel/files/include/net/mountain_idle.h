/* SPDX-License-Identifier: GPL-2.0-only */
/* The hook in the idle loop, apart so that the scheduler need not include networking. */
#ifndef _NET_MOUNTAIN_IDLE_H
#define _NET_MOUNTAIN_IDLE_H

#include <linux/jump_label.h>

/* On unless mountain=off or mountain.threaded_napi=0. */
DECLARE_STATIC_KEY_FALSE(mountain_napi_threads_key);

void __mountain_napi_idle(void);

/* This CPU has run out of tasks. */
static inline void mountain_napi_idle(void)
{
	if (IS_ENABLED(CONFIG_MOUNTAIN_NAPI) && static_branch_unlikely(&mountain_napi_threads_key))
		__mountain_napi_idle();
}

#endif /* _NET_MOUNTAIN_IDLE_H */

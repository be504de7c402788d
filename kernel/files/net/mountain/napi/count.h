/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _MOUNTAIN_NAPI_COUNT_H
#define _MOUNTAIN_NAPI_COUNT_H

#include "../core.h"

/* CPUs and threads belong to no network namespace, so the first one counts for all. */
static inline void napi_count(enum mountain_counter counter)
{
	this_cpu_inc(mountain_net(&init_net)->counters->value[counter]);
}

#endif /* _MOUNTAIN_NAPI_COUNT_H */

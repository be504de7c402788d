// SPDX-License-Identifier: GPL-2.0-only
/* The static libelf of elfutils 0.192, which Debian 13 has, calls four functions that it
 * lacks: https://sourceware.org/bugzilla/show_bug.cgi?id=32293
 *
 * They wrap the C library's trees. libelf's type for a tree begins with the root, and only
 * these functions use the lock after it, which a program with one thread does not need.
 */
#include <search.h>
#include <stddef.h>

#include "elfutils.h"

void eu_search_tree_init(void **root)
{
	*root = NULL;
}

void eu_search_tree_fini(void **root, void (*free_node)(void *))
{
	tdestroy(*root, free_node);
}

void *eu_tsearch(const void *key, void **root, int (*compare)(const void *, const void *))
{
	return tsearch(key, root, compare);
}

void *eu_tdelete(const void *key, void **root, int (*compare)(const void *, const void *))
{
	return tdelete(key, root, compare);
}

/* SPDX-License-Identifier: GPL-2.0-only */
/* What elfutils.c adds to libelf. */
#ifndef _MOUNTAIND_ELFUTILS_H
#define _MOUNTAIND_ELFUTILS_H

/* A later libelf may bring its own. */
#pragma weak eu_search_tree_init
#pragma weak eu_search_tree_fini
#pragma weak eu_tsearch
#pragma weak eu_tdelete

void eu_search_tree_init(void **root);
void eu_search_tree_fini(void **root, void (*free_node)(void *));
void *eu_tsearch(const void *key, void **root, int (*compare)(const void *, const void *));
void *eu_tdelete(const void *key, void **root, int (*compare)(const void *, const void *));

#endif /* _MOUNTAIND_ELFUTILS_H */

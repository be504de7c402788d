/* SPDX-License-Identifier: GPL-2.0-only */
/* The hops of a route, alike for IPv4, IPv6 and nexthop groups. All under RCU. */
#ifndef _MOUNTAIN_ECMP_GROUP_H
#define _MOUNTAIN_ECMP_GROUP_H

#include <net/ip6_fib.h>
#include <net/nexthop.h>

/* One of the two is set. */
struct ecmp_group {
	const struct fib_info *v4;
	const struct fib6_info *v6;
};

struct ecmp_member {
	const struct fib_nh_common *nhc;
	u32 weight;
	int upper_bound;			/* of its hashes, or -1 if it is dead */
	const struct nh_group *resilient;	/* then it has buckets instead */
	const struct nh_grp_entry *entry;
};

bool ecmp_member(const struct ecmp_group *group, int index, struct ecmp_member *member);
u32 ecmp_hash_for(const struct ecmp_member *member, u32 seed);
bool ecmp_is_route_source(const struct ecmp_group *group, const __be32 *source);

enum ecmp_fit {
	ECMP_HAS_NONE,
	ECMP_HAS_OTHER,
	ECMP_HAS_IT,
};

enum ecmp_fit ecmp_source_fit(const struct net_device *dev, const __be32 *source, bool v6);

#endif /* _MOUNTAIN_ECMP_GROUP_H */

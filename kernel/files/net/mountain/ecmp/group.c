// SPDX-License-Identifier: GPL-2.0-only
/* Read the hops of a route, and find a hash that makes Linux pick a given one.
 *
 * Choosing by way of a hash leaves it to Linux to say whether a hop is alive, to count a
 * group's packets and to keep its buckets busy.
 */
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "group.h"

/* A prime above any count of buckets. A hop's buckets lie together, so small steps are slow. */
#define BUCKET_STRIDE 2654435761U

static bool plain_member(const struct fib_nh_common *nhc, struct ecmp_member *member)
{
	*member = (struct ecmp_member){
		.nhc		= nhc,
		.weight		= nhc->nhc_weight,
		.upper_bound	= atomic_read(&nhc->nhc_upper_bound),
	};
	return true;
}

static bool nexthop_member(const struct nexthop *nh, int index, struct ecmp_member *member)
{
	const struct nh_grp_entry *entry;
	const struct nh_group *group;

	if (!nh->is_group)
		return !index && plain_member(&rcu_dereference(nh->nh_info)->fib_nhc, member);
	group = rcu_dereference(nh->nh_grp);
	if (index >= group->num_nh)
		return false;
	entry = &group->nh_entries[index];
	*member = (struct ecmp_member){
		.nhc		= &rcu_dereference(entry->nh->nh_info)->fib_nhc,
		.weight		= entry->weight,
		.upper_bound	= group->resilient ? 0 : atomic_read(&entry->hthr.upper_bound),
		.resilient	= group->resilient ? group : NULL,
		.entry		= entry,
	};
	return true;
}

static bool sibling_member(const struct fib6_info *route, int index, struct ecmp_member *member)
{
	/* Siblings form a ring. The count also ends the walk from a route that has left it. */
	if (index > READ_ONCE(route->fib6_nsiblings))
		return false;
	while (index--)
		route = list_entry_rcu(route->fib6_siblings.next, struct fib6_info, fib6_siblings);
	return plain_member(&route->fib6_nh->nh_common, member);
}

/* False past the last one. The route may change between calls. */
bool ecmp_member(const struct ecmp_group *group, int index, struct ecmp_member *member)
{
	const struct nexthop *nh = group->v4 ? group->v4->nh : group->v6->nh;

	if (nh)
		return nexthop_member(nh, index, member);
	if (group->v6)
		return sibling_member(group->v6, index, member);
	return index < group->v4->fib_nhs &&
	       plain_member(&group->v4->fib_nh[index].nh_common, member);
}

/* Returns 0 if there is none. @seed spreads flows over a resilient group's buckets. */
u32 ecmp_hash_for(const struct ecmp_member *member, u32 seed)
{
	const struct nh_res_table *table;
	u32 count, index, tries;

	if (!member->resilient)
		return max(member->upper_bound, 0);
	if (!READ_ONCE(member->entry->res.count_buckets))
		return 0;
	table = rcu_dereference(member->resilient->res_table);
	count = table->num_nh_buckets;
	for (tries = 0, index = seed % count; tries < count; tries++) {
		const struct nh_grp_entry *entry;

		entry = rcu_dereference(table->nh_buckets[index].nh_entry);
		if (entry && entry->nh == member->entry->nh)
			return count + index;
		index = (index + BUCKET_STRIDE % count) % count;
	}
	return 0;
}

/* Does the route give this source to all of its hops? */
bool ecmp_is_route_source(const struct ecmp_group *group, const __be32 *source)
{
	if (group->v4)
		return group->v4->fib_prefsrc == *source;
	return ipv6_addr_equal(&group->v6->fib6_prefsrc.addr, (const struct in6_addr *)source);
}

/* Which global addresses does the device have? */
enum ecmp_fit ecmp_source_fit(const struct net_device *dev, const __be32 *source, bool v6)
{
	const struct inet6_dev *dev6 = v6 ? rcu_dereference(dev->ip6_ptr) : NULL;
	const struct in_device *dev4 = v6 ? NULL : __in_dev_get_rcu(dev);
	enum ecmp_fit fit = ECMP_HAS_NONE;
	const struct inet6_ifaddr *address6;
	const struct in_ifaddr *address4;

	if (dev4) {
		in_dev_for_each_ifa_rcu(address4, dev4) {
			if (address4->ifa_local == *source)
				return ECMP_HAS_IT;
			if (READ_ONCE(address4->ifa_scope) == RT_SCOPE_UNIVERSE)
				fit = ECMP_HAS_OTHER;
		}
	} else if (dev6) {
		list_for_each_entry_rcu(address6, &dev6->addr_list, if_list) {
			if (ipv6_addr_equal(&address6->addr, (const struct in6_addr *)source))
				return ECMP_HAS_IT;
			if (!(address6->scope & (IFA_HOST | IFA_LINK)))
				fit = ECMP_HAS_OTHER;
		}
	}
	return fit;
}

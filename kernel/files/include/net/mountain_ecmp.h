/* SPDX-License-Identifier: GPL-2.0-only */
/* The hooks of adaptive ECMP. The logic is in net/mountain/ecmp/. All run under RCU. */
#ifndef _NET_MOUNTAIN_ECMP_H
#define _NET_MOUNTAIN_ECMP_H

#include <linux/jump_label.h>
#include <net/ip.h>
#include <net/ip6_fib.h>
#include <net/netns/generic.h>

/* In IPCB() and IP6CB() flags: the packet was counted when its hop was chosen. */
#define MOUNTAIN_ECMP_COUNTED	BIT(15)
/* In flowi6_flags: no packet will follow this look-up. */
#define MOUNTAIN_ECMP_QUERY	(IS_ENABLED(CONFIG_MOUNTAIN_ECMP) ? BIT(7) : 0)

/* The start of each network namespace's state. */
struct mountain_ecmp_gates {
	bool choosing;	/* net.mountain.ecmp is set, or flows are left from when it was */
	bool watching;	/* and a multipath route has been used */
};

/* On while any namespace is choosing. */
DECLARE_STATIC_KEY_FALSE(mountain_ecmp_key);
extern unsigned int mountain_ecmp_net_id;

#ifdef CONFIG_MOUNTAIN_ECMP
#define mountain_ecmp_on()	static_branch_unlikely(&mountain_ecmp_key)
#else
#define mountain_ecmp_on()	false
#endif

static inline const struct mountain_ecmp_gates *mountain_ecmp_gates(const struct net *net)
{
	return net_generic(net, mountain_ecmp_net_id);
}

static inline bool mountain_ecmp_choosing(const struct net *net)
{
	return READ_ONCE(mountain_ecmp_gates(net)->choosing);
}

static inline bool mountain_ecmp_watching(const struct net *net)
{
	return READ_ONCE(mountain_ecmp_gates(net)->watching);
}

bool __mountain_ecmp_forward4(struct net *net, struct sk_buff *skb, struct fib_result *res,
			      struct flow_keys *keys);
bool __mountain_ecmp_local4(struct net *net, struct fib_result *res, struct flowi4 *fl4,
			    const struct sk_buff *skb);
bool __mountain_ecmp_select6(struct net *net, struct fib6_result *res, struct flowi6 *fl6,
			     int oif, const struct sk_buff *skb, int strict);
void __mountain_ecmp_output4(struct net *net, struct sk_buff *skb);
void __mountain_ecmp_output6(struct net *net, struct sk_buff *skb);
void __mountain_ecmp_input4(struct net *net, struct sk_buff *skb);
void __mountain_ecmp_input6(struct net *net, struct sk_buff *skb);

/* The next three return true if they have chosen the hop in @res, and false to leave it to
 * the hash. This one is for a packet in transit, on a route with several hops.
 */
static inline bool mountain_ecmp_forward4(struct sk_buff *skb, struct fib_result *res,
					  struct flow_keys *keys)
{
	return mountain_ecmp_on() && mountain_ecmp_choosing(res->fi->fib_net) &&
	       __mountain_ecmp_forward4(res->fi->fib_net, skb, res, keys);
}

/* In place of fib_select_path(), for a packet of our own. */
static inline bool mountain_ecmp_local4(struct net *net, struct fib_result *res,
					struct flowi4 *fl4, const struct sk_buff *skb)
{
	return mountain_ecmp_on() && (res->fi->fib_nhs > 1 || res->fi->nh) &&
	       mountain_ecmp_choosing(net) && __mountain_ecmp_local4(net, res, fl4, skb);
}

/* In place of fib6_select_path(), for either kind of packet. */
static inline bool mountain_ecmp_select6(struct net *net, struct fib6_result *res,
					 struct flowi6 *fl6, int oif, const struct sk_buff *skb,
					 int strict)
{
	return mountain_ecmp_on() && (READ_ONCE(res->f6i->fib6_nsiblings) || res->f6i->nh) &&
	       mountain_ecmp_choosing(net) &&
	       __mountain_ecmp_select6(net, res, fl6, oif, skb, strict);
}

/* A packet has passed the firewall and is about to leave, before source NAT. */
static inline void mountain_ecmp_output4(struct net *net, struct sk_buff *skb)
{
	if (mountain_ecmp_on() && !(IPCB(skb)->flags & MOUNTAIN_ECMP_COUNTED) &&
	    mountain_ecmp_watching(net))
		__mountain_ecmp_output4(net, skb);
}

static inline void mountain_ecmp_output6(struct net *net, struct sk_buff *skb)
{
	if (mountain_ecmp_on() && !(IP6CB(skb)->flags & MOUNTAIN_ECMP_COUNTED) &&
	    mountain_ecmp_watching(net))
		__mountain_ecmp_output6(net, skb);
}

/* A packet has arrived for this host, and source NAT is undone. */
static inline void mountain_ecmp_input4(struct net *net, struct sk_buff *skb)
{
	if (mountain_ecmp_on() && mountain_ecmp_watching(net))
		__mountain_ecmp_input4(net, skb);
}

static inline void mountain_ecmp_input6(struct sk_buff *skb)
{
	if (mountain_ecmp_on() && mountain_ecmp_watching(dev_net(skb->dev)))
		__mountain_ecmp_input6(dev_net(skb->dev), skb);
}

#endif /* _NET_MOUNTAIN_ECMP_H */

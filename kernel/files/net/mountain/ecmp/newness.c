// SPDX-License-Identifier: GPL-2.0-only
/* Is a flow that we do not know a new one? If not, it is on the hash and must stay there.
 *
 * Handshakes, sockets and conntrack can say. For anything else it is new unless flows may
 * have gone unrecorded within the idle time: before switching on, or for want of room.
 * During that time the namespace is wary. Each live flow sends a packet before it ends,
 * and is then either recorded or makes it last longer.
 */
#include <linux/module.h>
#include <net/inet6_hashtables.h>
#include <net/inet_hashtables.h>
#include <net/netfilter/nf_conntrack_core.h>
#include <net/netfilter/nf_conntrack_zones.h>
#include <net/udp.h>

#include "../compat.h"
#include "ecmp.h"

u32 ecmp_wary_s(const struct ecmp_net *ns)
{
	if (READ_ONCE(ns->overflowed))
		return ECMP_IDLE_S;
	/* Pairs with ecmp_renew_wary(). */
	smp_rmb();
	return max_t(s32, READ_ONCE(ns->wary_until_s) - (u32)ktime_get_seconds(), 0);
}

static void be_wary(struct ecmp_net *ns)
{
	WRITE_ONCE(ns->wary_until_s, ktime_get_seconds() + ECMP_IDLE_S + 1);
}

/* For the upkeep. */
void ecmp_renew_wary(struct ecmp_net *ns)
{
	if (!READ_ONCE(ns->overflowed))
		return;
	be_wary(ns);
	/* Whoever sees the flag cleared sees the time. */
	smp_wmb();
	WRITE_ONCE(ns->overflowed, false);
}

static bool is_local_udp(u32 kind)
{
	return (kind & ECMP_LOCAL) && ecmp_protocol(kind) == IPPROTO_UDP;
}

/* ecmp_overflow(), for a flow that may be our own. */
void ecmp_left_untracked(struct ecmp_net *ns, u32 kind, __be16 port)
{
	if (is_local_udp(kind) && !test_bit(ntohs(port) % ECMP_PORT_BITS, ns->wary_ports))
		set_bit(ntohs(port) % ECMP_PORT_BITS, ns->wary_ports);
	ecmp_overflow(ns);
}

static u64 ip_counter(struct ipstats_mib __percpu *mib, int field)
{
	return snmp_fold_field64(mib, field, offsetof(struct ipstats_mib, syncp));
}

/* Other than the ICMPv6 that every interface sends when it comes up. */
static bool has_sent_anything(struct net *net)
{
#if IS_ENABLED(CONFIG_IPV6)
	struct icmpv6_mib __percpu *icmp = READ_ONCE(net->mib.icmpv6_statistics);
	struct ipstats_mib __percpu *ip = READ_ONCE(net->mib.ipv6_statistics);

	if (ip && icmp && (ip_counter(ip, IPSTATS_MIB_OUTFORWDATAGRAMS) ||
			   ip_counter(ip, IPSTATS_MIB_OUTREQUESTS) >
			   snmp_fold_field(icmp, ICMP6_MIB_OUTMSGS)))
		return true;
#endif
	return ip_counter(net->mib.ip_statistics, IPSTATS_MIB_OUTPKTS);
}

/* At switching on. A flow of our own can be live only if its UDP port is open now. */
void ecmp_start_wary(struct ecmp_net *ns)
{
	struct udp_table *table = ns->net->ipv4.udp_table;
	struct sock *sk;
	u32 i;

	if (!has_sent_anything(ns->net))
		return;
	be_wary(ns);
	for (i = 0; i <= table->mask; i++) {
		spin_lock_bh(&table->hash[i].lock);
		sk_for_each(sk, &table->hash[i].head)
			if (net_eq(sock_net(sk), ns->net))
				set_bit(sk->sk_num % ECMP_PORT_BITS, ns->wary_ports);
		spin_unlock_bh(&table->hash[i].lock);
		cond_resched();
	}
}

static int tcp_state(struct net *net, const struct ecmp_key *key)
{
	u16 port = ntohs(key->ports.source);
	struct sock *sk = NULL;
	int state;

	if (!(key->kind & ECMP_V6))
		sk = mountain_tcp_lookup(__inet_lookup_established, net, *key->target,
					 key->ports.target, *key->source, port, 0, 0);
#if IS_ENABLED(CONFIG_IPV6)
	else
		sk = mountain_tcp_lookup(__inet6_lookup_established, net, (const void *)key->target,
					 key->ports.target, (const void *)key->source, port, 0, 0);
#endif
	if (!sk)
		return 0;
	state = READ_ONCE(sk->sk_state);
	sock_gen_put(sk);
	return state;
}

static bool has_peer(const struct sock *sk, const struct ecmp_key *key)
{
	if (!(key->kind & ECMP_V6))
		return sk->sk_daddr == *key->target;
#if IS_ENABLED(CONFIG_IPV6)
	if (sk->sk_family == AF_INET6)
		return ecmp_same_address(sk->sk_v6_daddr.s6_addr32, key->target, ECMP_V6);
#endif
	return false;
}

/* IPv6's own look-up may be in a module, and would also find unconnected sockets. */
static int udp_state(struct net *net, const struct ecmp_key *key, u32 most)
{
	u16 port = ntohs(key->ports.source);
	struct sock *sk;

	sk_for_each_rcu(sk, &udp_hashslot(net->ipv4.udp_table, net, port)->head)
		if (!most-- || (sk->sk_num == port && net_eq(sock_net(sk), net) &&
				READ_ONCE(sk->sk_state) == TCP_ESTABLISHED &&
				sk->sk_dport == key->ports.target && has_peer(sk, key)))
			return TCP_ESTABLISHED;
	return 0;
}

/* The state of the socket that is connected to this flow, or 0. Under RCU.
 * After looking at @most sockets, it is assumed that there is one.
 */
int ecmp_socket_state(struct net *net, const struct ecmp_key *key, u32 most)
{
	if (!(key->kind & ECMP_LOCAL) || !key->ports.source)
		return 0;
	if (ecmp_protocol(key->kind) == IPPROTO_TCP)
		return tcp_state(net, key);
	return ecmp_protocol(key->kind) == IPPROTO_UDP ? udp_state(net, key, most) : 0;
}

/* Under RCU, for a flow that conntrack has seen. It is not found by its key if it is in a zone,
 * or has both its source and its destination translated.
 */
bool ecmp_conntrack_knows(struct net *net, const struct ecmp_key *key)
{
	struct nf_conntrack_tuple_hash *found = NULL;
#if IS_ENABLED(CONFIG_NF_CONNTRACK)
	size_t size = key->kind & ECMP_V6 ? sizeof(struct in6_addr) : sizeof(__be32);
	typeof(nf_conntrack_find_get) *find;
	struct nf_conntrack_tuple tuple = {
		.src.l3num	= key->kind & ECMP_V6 ? AF_INET6 : AF_INET,
		.src.u.all	= key->ports.source,
		.dst.protonum	= ecmp_protocol(key->kind),
		.dst.u.all	= key->ports.target,
	};

	memcpy(&tuple.src.u3, key->source, size);
	memcpy(&tuple.dst.u3, key->target, size);
	find = symbol_get(nf_conntrack_find_get);
	if (!find)
		return false;
	found = find(net, &nf_ct_zone_dflt, &tuple);
	if (found)
		nf_conntrack_put(&nf_ct_tuplehash_to_ctrack(found)->ct_general);
	symbol_put(nf_conntrack_find_get);
#endif
	return found;
}

/* @ct is the packet's conntrack entry, if there is a packet and it has one. */
bool ecmp_is_new(const struct ecmp_net *ns, const struct ecmp_key *key, enum ecmp_event event,
		 const struct nf_conn *ct)
{
	if (event == ECMP_ACCEPTS)
		return true;
	if (ct && ecmp_confirmed(ct))
		return false;
	if (event == ECMP_OPENS)
		return true;
	if (event != ECMP_CONTINUES || ecmp_protocol(key->kind) == IPPROTO_TCP)
		return false;
	if (ct || !ecmp_wary_s(ns))
		return true;
	return is_local_udp(key->kind) &&
	       !test_bit(ntohs(key->ports.source) % ECMP_PORT_BITS, ns->wary_ports);
}

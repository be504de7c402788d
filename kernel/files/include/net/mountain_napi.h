/* SPDX-License-Identifier: GPL-2.0-only */
/* The hooks that NAPI calls Mountain through. The logic is in net/mountain/napi/. */
#ifndef _NET_MOUNTAIN_NAPI_H
#define _NET_MOUNTAIN_NAPI_H

#include <linux/jump_label.h>
#include <linux/netdevice.h>
#include <linux/sched/clock.h>

/* A turn is the calls of one driver's poll that Linux takes for a single one. */
struct mountain_napi_turn {
	u64 start_ns;
	int earlier_work;	/* of all calls but the last */
};

#ifdef CONFIG_MOUNTAIN_NAPI

/* net.mountain.napi_budget */
DECLARE_STATIC_KEY_FALSE(mountain_napi_budget_key);

bool mountain_napi_threads(const struct net_device *dev);
void mountain_napi_added(struct napi_struct *napi);
bool mountain_napi_skip_thread(const struct napi_struct *napi);
void mountain_napi_thread_made(struct napi_struct *napi);
bool __mountain_napi_again(struct napi_struct *napi, struct mountain_napi_turn *turn, int work);
void __mountain_napi_wake(struct task_struct *thread);
u64 __mountain_napi_thread_begin(void);
void __mountain_napi_thread_end(u64 start_ns, bool more);

static inline void mountain_napi_turn_start(const struct napi_struct *napi,
					    struct mountain_napi_turn *turn)
{
	if (static_branch_unlikely(&mountain_napi_budget_key) && READ_ONCE(napi->mountain_shift))
		turn->start_ns = local_clock();
}

/* The driver's poll has done @work. Should it be called again in this turn? */
static inline bool mountain_napi_again(struct napi_struct *napi, struct mountain_napi_turn *turn,
				       int work)
{
	return static_branch_unlikely(&mountain_napi_budget_key) &&
	       (work >= napi->weight || turn->start_ns) && __mountain_napi_again(napi, turn, work);
}

/* @thread is about to be woken. */
static inline void mountain_napi_wake(const struct napi_struct *napi, struct task_struct *thread)
{
	if (READ_ONCE(napi->mountain_paced))
		__mountain_napi_wake(thread);
}

/* The thread is about to take a turn. May sleep. Pass the result to mountain_napi_thread_end(). */
static inline u64 mountain_napi_thread_begin(const struct napi_struct *napi)
{
	return READ_ONCE(napi->mountain_paced) ? __mountain_napi_thread_begin() : 0;
}

/* The turn is over. With @repoll, or if the NAPI was scheduled again meanwhile,
 * the thread goes straight on to another. May sleep.
 */
static inline void mountain_napi_thread_end(const struct napi_struct *napi, u64 start_ns,
					    bool repoll)
{
	if (start_ns)
		__mountain_napi_thread_end(start_ns, repoll ||
					   test_bit(NAPI_STATE_SCHED_THREADED, &napi->state));
}

#else

static inline bool mountain_napi_threads(const struct net_device *dev)
{
	return false;
}

static inline void mountain_napi_added(struct napi_struct *napi)
{
}

static inline bool mountain_napi_skip_thread(const struct napi_struct *napi)
{
	return false;
}

static inline void mountain_napi_thread_made(struct napi_struct *napi)
{
}

static inline void mountain_napi_turn_start(const struct napi_struct *napi,
					    struct mountain_napi_turn *turn)
{
}

static inline bool mountain_napi_again(struct napi_struct *napi, struct mountain_napi_turn *turn,
				       int work)
{
	return false;
}

static inline void mountain_napi_wake(const struct napi_struct *napi, struct task_struct *thread)
{
}

static inline u64 mountain_napi_thread_begin(const struct napi_struct *napi)
{
	return 0;
}

static inline void mountain_napi_thread_end(const struct napi_struct *napi, u64 start_ns,
					    bool repoll)
{
}

#endif /* CONFIG_MOUNTAIN_NAPI */
#endif /* _NET_MOUNTAIN_NAPI_H */

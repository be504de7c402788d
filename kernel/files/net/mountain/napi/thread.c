// SPDX-License-Identifier: GPL-2.0-only
/* When and where a receive thread runs.
 *
 * The threads have the lowest real-time priority, so a packet never waits for
 * an ordinary task. In return they keep count of the time they take, and once
 * that is a turn more than they have left to others, they rest until the debt
 * is paid, or until no other task wants the CPU:
 *
 *   light traffic     |.........|........|.......     | receive
 *   flood, alone      |||||||||||||||||||||||||||     . other tasks, or idle
 *   flood, busy CPU   ||||....||||....||||....|||
 *
 * Dropping to normal priority instead would leave the sharing to the tick,
 * and a waking task behind whole time slices of several milliseconds.
 */
#include <linux/hrtimer.h>
#include <linux/sched/stat.h>
#include <linux/swait.h>
#include <net/mountain_idle.h>
#include <net/mountain_napi.h>

#include "../compat.h"
#include "count.h"
#include "rules.h"
#include "thread.h"

/* For each CPU, not each thread: several queues together must not take more than one. */
static DEFINE_PER_CPU(struct pace, paces);
static DEFINE_PER_CPU(struct swait_queue_head, resting);

DEFINE_STATIC_KEY_FALSE(mountain_napi_threads_key);

void mountain_napi_pace(struct napi_struct *napi)
{
	WRITE_ONCE(napi->mountain_paced, true);
	sched_set_fifo_low(napi->thread);
	/* An isolated CPU often runs a real-time loop, and nothing would move us off it. */
	mountain_avoid_isolated_cpus(napi->thread);
}

/* An administrator who gives a thread another policy or priority gets just that. */
static bool has_our_priority(const struct task_struct *thread)
{
	return READ_ONCE(thread->policy) == SCHED_FIFO && READ_ONCE(thread->rt_priority) == 1;
}

/* Start where the interrupt came, as softirq would: that CPU is awake, and RSS
 * and irqbalance keep their meaning. It is only a hint, as in kick_pool(). The
 * scheduler still picks another CPU if a real-time task is running on this one.
 */
void __mountain_napi_wake(struct task_struct *thread)
{
#ifdef CONFIG_SMP
	int cpu = smp_processor_id();

	if (READ_ONCE(thread->wake_cpu) != cpu && cpumask_test_cpu(cpu, &thread->cpus_mask))
		WRITE_ONCE(thread->wake_cpu, cpu);
#endif
}

static bool tasks_wait(void)
{
	return nr_running_not_rt() > 0;
}

bool mountain_napi_rest_due(const struct napi_struct *napi, u64 start_ns, u64 now_ns)
{
	return current == READ_ONCE(napi->thread) && has_our_priority(current) && tasks_wait() &&
	       pace_debt(this_cpu_ptr(&paces), start_ns) + (now_ns - start_ns) >= TURN_NS;
}

/* The length is fixed at the start, so that a busier thread cannot keep this one
 * resting. A thread that moves meanwhile waits on the wrong CPU, but no longer.
 */
static void rest(u32 ns)
{
	struct swait_queue_head *queue = raw_cpu_ptr(&resting);
	ktime_t length = ns_to_ktime(ns);
	DECLARE_SWAITQUEUE(wait);

	prepare_to_swait_exclusive(queue, &wait, TASK_IDLE);
	schedule_hrtimeout(&length, HRTIMER_MODE_REL_PINNED);
	finish_swait(queue, &wait);
}

/* The tasks have had all that they wanted, so nothing is owed to them. */
void __mountain_napi_idle(void)
{
	struct swait_queue_head *queue = this_cpu_ptr(&resting);

	this_cpu_write(paces.debt_ns, 0);
	/* Threads queue on their own CPU, so this look needs no barrier. */
	if (swait_active(queue) && cpu_active(smp_processor_id()))
		swake_up_one(queue);
}

/* The thread owns its NAPI here, so the device raises no interrupts while it rests. */
u64 __mountain_napi_thread_begin(void)
{
	u64 now_ns = local_clock();
	u32 rest_ns;

	if (!has_our_priority(current))
		return 0;
	rest_ns = pace_rest(get_cpu_ptr(&paces), now_ns);
	put_cpu_ptr(&paces);
	if (!rest_ns || !tasks_wait())
		return now_ns;
	napi_count(MOUNTAIN_NAPI_RESTS);
	rest(rest_ns);
	return local_clock();
}

/* Called after the softirqs that the turn raised, such as a veth's, so they are charged too. */
void __mountain_napi_thread_end(u64 start_ns, bool more)
{
	bool contended = tasks_wait();

	pace_charge(get_cpu_ptr(&paces), start_ns, local_clock(), contended);
	put_cpu_ptr(&paces);

	/* Threads of one priority never preempt each other. With tasks waiting, a
	 * rest lets the next one in; without, step to the back of the queue.
	 */
	if (more && !contended && !single_task_running())
		rest(TURN_OVERHEAD_NS);
	else if (more)
		cond_resched(); /* for a higher real-time task; Linux does this only on a repoll */
}

void __init mountain_napi_threads_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		init_swait_queue_head(per_cpu_ptr(&resting, cpu));
	static_branch_enable(&mountain_napi_threads_key);
}

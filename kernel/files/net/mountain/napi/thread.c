// SPDX-License-Identifier: GPL-2.0-only
/* When and where a receive thread runs.
 *
 * The threads have the lowest real-time priority, so a packet never waits for
 * an ordinary task. In return they keep count of the time they take, and once
 * that is a turn more than they have left to others, they sleep for as long as
 * another task wants the CPU, or until the debt is paid:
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
#include <net/mountain_napi.h>

#include "count.h"
#include "rules.h"

/* For each CPU, not each thread: several queues together must not take more than one. */
static DEFINE_PER_CPU(struct pace, paces);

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

/* Returns whether other tasks still want the CPU afterwards. */
static bool nap(u32 left_ns)
{
	u32 nap_ns = pace_nap(get_cpu_ptr(&paces), left_ns);
	ktime_t length = ns_to_ktime(nap_ns);
	bool contended;

	put_cpu_ptr(&paces);
	set_current_state(TASK_IDLE);
	schedule_hrtimeout(&length, HRTIMER_MODE_REL_PINNED);

	contended = !single_task_running();
	pace_napped(get_cpu_ptr(&paces), nap_ns, contended);
	put_cpu_ptr(&paces);
	return contended;
}

/* The end is fixed at the start, so that a busier thread cannot keep this one resting. */
static void rest(u32 rest_ns)
{
	u64 end_ns = ktime_get_ns() + rest_ns;
	s64 left_ns = rest_ns;

	napi_count(MOUNTAIN_NAPI_RESTS);
	while (left_ns > 0 && nap(left_ns))
		left_ns = end_ns - ktime_get_ns();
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
	if (!rest_ns || single_task_running())
		return now_ns;
	rest(rest_ns);
	return local_clock();
}

/* Called after the softirqs that the turn raised, such as a veth's, so they are charged too. */
void __mountain_napi_thread_end(u64 start_ns)
{
	struct pace *pace = get_cpu_ptr(&paces);

	pace_charge(pace, start_ns, local_clock(), !single_task_running());
	put_cpu_ptr(&paces);
}

// SPDX-License-Identifier: GPL-2.0-only
/* Threaded receive and the budget, seen from drivers of kinds that QEMU does not emulate. */
#include <kunit/device.h>
#include <kunit/test.h>
#include <linux/etherdevice.h>
#include <linux/rtnetlink.h>
#include <net/mountain_idle.h>
#include <net/mountain_napi.h>

#define WEIGHT	8

struct queue {
	struct napi_struct napi;
	struct completion drained;
	int packets, largest_budget, largest_shift;
	bool in_thread;
};

struct nic {
	struct queue queues[2];
};

static int fake_poll(struct napi_struct *napi, int budget)
{
	struct queue *queue = container_of(napi, struct queue, napi);
	int work = min(budget, queue->packets);

	queue->packets -= work;
	queue->largest_budget = max(queue->largest_budget, budget);
	queue->largest_shift = max_t(int, queue->largest_shift, napi->mountain_shift);
	queue->in_thread = current == napi->thread;
	if (work < budget && napi_complete_done(napi, work))
		complete(&queue->drained);
	return work;
}

/* Its name makes it Wi-Fi. */
static int rtw89_fake_poll(struct napi_struct *napi, int budget)
{
	napi_complete(napi);
	return 0;
}

static netdev_tx_t drop(struct sk_buff *skb, struct net_device *dev)
{
	dev_kfree_skb_any(skb);
	return NETDEV_TX_OK;
}

static const struct net_device_ops fake_ops = { .ndo_start_xmit = drop };

static void remove_nic(void *device)
{
	struct net_device *dev = device;

	if (dev->reg_state == NETREG_REGISTERED)
		unregister_netdev(dev);
	free_netdev(dev);
}

static struct net_device *keep(struct kunit *test, struct net_device *dev)
{
	KUNIT_ASSERT_NOT_NULL(test, dev);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, remove_nic, dev), 0);
	return dev;
}

/* Not yet registered. Without a @driver it is no hardware. */
static struct net_device *make_nic(struct kunit *test, const char *driver)
{
	struct device *parent = driver ? kunit_device_register(test, driver) : NULL;
	struct net_device *dev;

	KUNIT_ASSERT_FALSE(test, IS_ERR(parent));
	dev = keep(test, alloc_etherdev(sizeof(struct nic)));
	dev->netdev_ops = &fake_ops;
	SET_NETDEV_DEV(dev, parent);
	return dev;
}

static struct queue *queue_of(struct net_device *dev, int index)
{
	return &((struct nic *)netdev_priv(dev))->queues[index];
}

static struct queue *add_queue(struct net_device *dev, int index)
{
	struct queue *queue = queue_of(dev, index);

	init_completion(&queue->drained);
	netif_napi_add_weight(dev, &queue->napi, fake_poll, WEIGHT);
	return queue;
}

/* Returns whether the queue's own thread did it. */
static bool receive(struct queue *queue, int packets)
{
	queue->packets = packets;
	napi_enable(&queue->napi);
	local_bh_disable();
	napi_schedule(&queue->napi);
	local_bh_enable();
	wait_for_completion(&queue->drained);
	napi_disable(&queue->napi);
	/* Until the core is done with the poll that has just returned. */
	synchronize_net();
	return queue->in_thread;
}

static void set_threaded(struct kunit *test, struct net_device *dev, bool threaded)
{
	rtnl_lock();
	KUNIT_EXPECT_EQ(test, dev_set_threaded(dev, threaded), 0);
	rtnl_unlock();
}

static void queues_added_at_any_time_get_threads(struct kunit *test)
{
	struct net_device *dev = make_nic(test, "fake");
	struct queue *early = add_queue(dev, 0), *late;

	KUNIT_ASSERT_EQ(test, register_netdev(dev), 0);
	late = add_queue(dev, 1);
	KUNIT_ASSERT_TRUE(test, receive(early, 1));
	KUNIT_ASSERT_TRUE(test, receive(late, 1));
	netif_napi_del(&late->napi);
	KUNIT_ASSERT_TRUE(test, receive(add_queue(dev, 1), 1));
	KUNIT_EXPECT_EQ(test, early->napi.thread->policy, SCHED_FIFO);
	KUNIT_EXPECT_EQ(test, late->napi.thread->policy, SCHED_FIFO);
}

static void a_choice_made_before_open_stands(struct kunit *test)
{
	struct net_device *dev = make_nic(test, "fake");

	KUNIT_ASSERT_EQ(test, register_netdev(dev), 0);
	KUNIT_EXPECT_TRUE(test, dev->threaded);
	set_threaded(test, dev, false);
	KUNIT_EXPECT_FALSE(test, receive(add_queue(dev, 0), 1));
}

static void transmit_completion_stays_on_softirq(struct kunit *test)
{
	struct net_device *dev = make_nic(test, "fake");
	struct queue *queue = queue_of(dev, 0);

	init_completion(&queue->drained);
	netif_napi_add_tx(dev, &queue->napi, fake_poll);
	KUNIT_ASSERT_EQ(test, register_netdev(dev), 0);
	KUNIT_EXPECT_FALSE(test, receive(queue, 1));
}

static void unsafe_devices_stay_on_softirq(struct kunit *test)
{
	static const char * const drivers[] = {
		NULL, "mvneta", "mvpp2", "fsl_dpaa_mac", "fsl_dpaa2_eth", "fsl_dpaa2_switch",
		"octeon_ethernet", "netdevsim"
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(drivers); i++) {
		struct net_device *dev = make_nic(test, drivers[i]);

		KUNIT_ASSERT_EQ(test, register_netdev(dev), 0);
		KUNIT_EXPECT_FALSE(test, receive(add_queue(dev, 0), 1));
	}
}

static void of_dummy_devices_only_wifi_gets_threads(struct kunit *test)
{
	struct net_device *wifi = keep(test, alloc_netdev_dummy(sizeof(struct nic)));
	struct net_device *other = keep(test, alloc_netdev_dummy(sizeof(struct nic)));
	struct napi_struct *napi = &queue_of(wifi, 0)->napi;

	KUNIT_EXPECT_FALSE(test, receive(add_queue(other, 0), 1));
	if (!IS_ENABLED(CONFIG_KALLSYMS))
		return;
	netif_napi_add(wifi, napi, rtw89_fake_poll);
	KUNIT_ASSERT_NOT_NULL(test, napi->thread);
	KUNIT_EXPECT_EQ(test, napi->thread->policy, SCHED_FIFO);
}

static void the_budget_adapts_and_the_driver_sees_its_weight(struct kunit *test)
{
	struct net_device *dev = make_nic(test, "fake");
	struct queue *queue = add_queue(dev, 0);
	int threaded;

	KUNIT_ASSERT_EQ(test, register_netdev(dev), 0);
	for (threaded = 0; threaded <= 1; threaded++) {
		set_threaded(test, dev, threaded);
		queue->largest_shift = 0;
		KUNIT_EXPECT_EQ(test, receive(queue, 1000 * WEIGHT), threaded);
		KUNIT_EXPECT_EQ(test, queue->largest_shift, 2);
		KUNIT_EXPECT_EQ(test, queue->largest_budget, WEIGHT);
		KUNIT_EXPECT_EQ(test, queue->napi.weight, WEIGHT);
		receive(queue, 1);
		receive(queue, 1);
		KUNIT_EXPECT_EQ(test, queue->napi.mountain_shift, 0);
	}
}

static int needs_defaults(struct kunit *test)
{
	if (!static_key_enabled(&mountain_napi_threads_key) ||
	    !static_key_enabled(&mountain_napi_budget_key))
		kunit_skip(test, "threaded receive or its budget is switched off");
	return 0;
}

static struct kunit_case cases[] = {
	KUNIT_CASE(queues_added_at_any_time_get_threads),
	KUNIT_CASE(a_choice_made_before_open_stands),
	KUNIT_CASE(transmit_completion_stays_on_softirq),
	KUNIT_CASE(unsafe_devices_stay_on_softirq),
	KUNIT_CASE(of_dummy_devices_only_wifi_gets_threads),
	KUNIT_CASE(the_budget_adapts_and_the_driver_sees_its_weight),
	{}
};

static struct kunit_suite napi_devices_suite = {
	.name = "mountain_napi_devices",
	.init = needs_defaults,
	.test_cases = cases,
};

kunit_test_suite(napi_devices_suite);

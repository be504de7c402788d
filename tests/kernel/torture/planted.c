// SPDX-License-Identifier: GPL-2.0-only
/* Faults for the debug kernel to find: leaks when loaded, a use after free when unloaded. */
#include <linux/module.h>
#include <linux/slab.h>

static char *kept;

static int __init planted_init(void)
{
	for (int i = 0; i < 10; i++)
		WRITE_ONCE(kept, kzalloc(100, GFP_KERNEL));
	return 0;
}

static void __exit planted_exit(void)
{
	kfree(kept);
	pr_info("%d\n", READ_ONCE(*kept));
}

module_init(planted_init);
module_exit(planted_exit);

MODULE_DESCRIPTION("Planted faults");
MODULE_LICENSE("GPL");

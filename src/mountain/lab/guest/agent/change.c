// SPDX-License-Identifier: GPL-2.0-only
/* Changes to the path: a line for a waiting `tc -batch`, at its time. */
#include "agent.h"

struct change {
	int64_t at;
	int fd;
	const char *fifo, *command;
	struct change *next;
};

/* In order of time. */
static struct change *first, *last;
static struct timer next_change;

static void apply(struct timer *timer)
{
	must(dprintf(first->fd, "%s\n", first->command), first->command);
	first = first->next;
	if (first)
		timer_set(timer, first->at);
}

static int open_once(const char *fifo)
{
	for (struct change *change = first; change; change = change->next)
		if (!strcmp(change->fifo, fifo))
			return change->fd;
	/* This waits until tc has started and opened its end. */
	return must(open(fifo, O_WRONLY), fifo);
}

void change_plan(void)
{
	struct change *change = zeroed(sizeof(*change));

	change->at = number();
	change->fifo = word();
	change->command = rest_of_line();
	change->fd = open_once(change->fifo);
	if (last) {
		last->next = change;
	} else {
		first = change;
		timer_add(&next_change, apply, change->at);
	}
	last = change;
}

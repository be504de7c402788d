// SPDX-License-Identifier: GPL-2.0-only
/* A flow: its application, which sends without end or in messages, and its next event. */
#include <stdio.h>
#include <stdlib.h>

#include "sim.h"

#define MAX_MESSAGES	4096
#define MESSAGE_RING	(4 * RING)	/* segments that the application can be ahead */
#define ENDLESS		(U32_MAX / 2)

static void *allocate(size_t count, size_t size)
{
	return calloc(count, size) ?: (abort(), NULL);
}

/* Takes over the rings of the last run's flow, since fresh pages would cost a fifth of a run. */
void flow_start(struct flow *flow, const struct plan *plan, u32 index)
{
	u64 start = (plan->start_s + index * plan->stagger_s) * SECOND + draw() * 5 * MS;
	u64 skew = (u64)(path.seed * 7 + plan->host * 3 + 1) * 311 * MS;

	*flow = (struct flow){
		.plan		= *plan,
		.direction	= plan->down ? DOWN : UP,
		.line		= plan->accepted ? &flow->own_line : &lines[(int)plan->host],
		.start		= start,
		.stop		= plan->stop_s ? plan->stop_s * SECOND : NEVER,
		.next		= start,
		.offer_at	= start,
		.open_at	= NEVER,
		.clock		= (BIT_ULL(32) - 9 * USEC_PER_SEC) * US +
				  skew % (8 * SECOND),
		.data.ring	= flow->data.ring ?: allocate(RING, sizeof(struct packet)),
		.acks.ring	= flow->acks.ring ?: allocate(RING, sizeof(struct packet)),
		.sender.log	= flow->sender.log ?: allocate(RING, sizeof(struct transmission)),
		.sender.resend	= flow->sender.resend ?: allocate(RING, sizeof(u32)),
		.receiver.have	= flow->receiver.have ?: allocate(RING, 1),
		.messages	= allocate(plan->bytes ? MAX_MESSAGES : 1, sizeof(*flow->messages)),
		.first_byte	= allocate(plan->bytes ? MESSAGE_RING : 1, sizeof(u32)),
	};
}

u32 flow_first_byte(const struct flow *flow, u32 seq)
{
	return flow->plan.bytes ? flow->first_byte[seq % MESSAGE_RING] : seq * (u32)path.mss;
}

static void time_message(struct flow *flow)
{
	if (flow->messages[flow->finished].big || !flow->plan.big_bytes) {
		flow->message_s += (double)(now - flow->messages[flow->finished].at) / SECOND;
		flow->timed++;
	}
	flow->finished++;
}

/* A message that has not arrived by now counts with the time that it has taken so far. */
void flow_end(struct flow *flow)
{
	while (flow->finished < flow->offered)
		time_message(flow);
	free(flow->messages);
	free(flow->first_byte);
}

static void trace(const struct flow *flow, const struct mountain_governor *gov, u32 events)
{
	const struct governor_allowance *allowance = &gov->allowance;
	const struct meter_epoch *last = &gov->meter.last;

	fprintf(stderr, "%.3f flow %.4f state %u events %03x limit %u rate %llu ",
		(double)now / SECOND, (double)flow->start / SECOND, gov->state,
		events & GOVERNOR_DECISIONS, gov->limit, last->rate);
	fprintf(stderr, "rtt %u floor %u base %u queue %u standing %u spread %u ", last->rtt_us,
		last->floor_us, gov->meter.base_rtt_us, last->queue_us, allowance->standing_us,
		allowance->spread_us);
	fprintf(stderr, "room %u reserve %u doubt %u cwnd %u wait %llu\n", allowance->room_us,
		allowance->reserve_us, allowance->doubt, flow->sender.output.cwnd,
		line_wait(flow->direction) / US);
}

/* As the kernel's glue does. The hosts' times of day are 7 ms apart. */
void flow_note(struct flow *flow, const struct mountain_governor *gov, u32 events)
{
	u32 host = flow->plan.host, reason;

	if (!events)
		return;
	flow->line = flow->plan.accepted && !gov->agenda.pooled ? &flow->own_line : &lines[host];
	flow->line->to_wall_us = ((u64)path.seed * 2741 + host * 7) * USEC_PER_MSEC -
				 flow->clock / US;
	for (reason = 0; reason < GOVERNOR_REASONS; reason++)
		flow->reasons[reason] += events >> reason & 1;
	if (path.trace >= 2 || (path.trace && events & GOVERNOR_DECISIONS))
		trace(flow, gov, events);
}

static void write_message(struct flow *flow)
{
	const struct plan *plan = &flow->plan;
	struct sender *sender = &flow->sender;
	u32 left = flow->messages[flow->offered - 1].big ? plan->big_bytes : plan->bytes;

	if (sender->next_seq == sender->offered_seq)
		sender->app_limited = (sender->delivered + sender->inflight) ?: 1;
	while (left && sender->offered_seq - sender->una < MESSAGE_RING - 2) {
		u32 len = min_t(u32, left, path.mss);

		left -= len;
		flow->offered_bytes += len;
		flow->first_byte[++sender->offered_seq % MESSAGE_RING] = flow->offered_bytes;
	}
	flow->messages[flow->offered - 1].end_seq = sender->offered_seq;
}

static void offer(struct flow *flow)
{
	const struct plan *plan = &flow->plan;
	struct packet there, back;

	flow->offer_at = NEVER;
	if (plan->bytes) {
		flow->messages[flow->offered].at = now;
		flow->messages[flow->offered].big = plan->big_bytes &&
			now >= plan->big_from_s * SECOND &&
			!((flow->offered + 1) % (u32)plan->big_every);
		if (++flow->offered < MAX_MESSAGES && plan->every_ms && !plan->reconnect)
			flow->offer_at = now + plan->every_ms * MS;
	}
	if (flow->open) {
		write_message(flow);
	} else if (line_carry(flow, UP, HEADER_BYTES, &there) &&
		   line_carry(flow, DOWN, HEADER_BYTES, &back)) {
		flow->rtt = there.at + back.at - 2 * now;
		flow->open_at = now + flow->rtt;
	} else {
		flow->offered = flow->finished;
		flow->offer_at = now + SECOND;
	}
	if (flow->open_at != NEVER)
		flow->offer_at = NEVER;
}

static void open_connection(struct flow *flow)
{
	flow->open = true;
	flow->open_at = NEVER;
	flow->data.head = flow->data.tail;
	flow->acks.head = flow->acks.tail;
	sender_open(flow);
	receiver_open(flow);
	if (!flow->plan.bytes) {
		flow->sender.offered_seq = ENDLESS;
		return;
	}
	write_message(flow);
	if (flow->plan.every_ms && !flow->plan.reconnect)
		flow->offer_at = max(now, flow->start + (u64)(flow->plan.every_ms * MS));
}

/* With no interval, each message is asked for when the last has arrived. */
void flow_delivered(struct flow *flow)
{
	while (flow->finished < flow->offered &&
	       flow->receiver.next_seq >= flow->messages[flow->finished].end_seq) {
		u64 began = flow->messages[flow->finished].at;

		time_message(flow);
		flow->open = !flow->plan.reconnect;
		if (flow->offered < MAX_MESSAGES && (flow->plan.reconnect || !flow->plan.every_ms))
			flow->offer_at = max(now + flow->rtt / 2,
					     began + (u64)(flow->plan.every_ms * MS));
	}
}

static u64 arrival(const struct queue *queue)
{
	return queue_first(queue) ? queue_first(queue)->at : NEVER;
}

/* Handles one event that is due, and sets flow->next. */
void flow_step(struct flow *flow)
{
	if (now >= flow->stop) {
		flow->next = NEVER;
		return;
	}
	if (flow->offer_at <= now)
		offer(flow);
	else if (flow->open_at <= now)
		open_connection(flow);
	else if (arrival(&flow->data) <= now)
		receiver_data(flow);
	else if (arrival(&flow->acks) <= now)
		sender_ack(flow, &flow->acks.ring[flow->acks.head++ % RING]);
	else if (flow->receiver.ack_at <= now)
		receiver_ack(flow);
	else if (flow->sender.timeout_at <= now)
		sender_time_out(flow);

	flow->next = min(flow->offer_at, flow->open_at);
	if (!flow->open)
		return;
	while (sender_next(flow) <= now)
		sender_send(flow);
	flow->next = min3(flow->next, arrival(&flow->data), arrival(&flow->acks));
	flow->next = min3(flow->next, flow->receiver.ack_at, flow->sender.timeout_at);
	flow->next = min(flow->next, sender_next(flow));
}

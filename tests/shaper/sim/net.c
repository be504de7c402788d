// SPDX-License-Identifier: GPL-2.0-only
/* The network, in place of kernel/sim's line. A packet's fate is settled as it travels. */
#include <stdlib.h>
#include <string.h>

#include "net.h"

#define PING_STREAM	(MAX_STREAMS - 1)
#define PROBE_STREAM	(MAX_STREAMS - 2)
#define PROBE_BYTES	42
#define SERVER_DISTANCE	8
#define FADE_EVERY	(200 * MS)

struct event {
	u64 at, serial;
	enum stage stage;
	enum direction direction;
	struct parcel *parcel;
};

struct path path;
struct setting setting;
u64 now;
struct mountain_line lines[MAX_HOSTS];
struct buffer cakes[2];

static struct buffer bottlenecks[2], server_queue;
static struct { u64 last, slot; } noise[2];
static struct event *events;
static size_t event_count, event_room;
static u64 state, serial, answered_at;
static struct parcel next_parcel;

static double mix(u64 value)
{
	value = (value ^ value >> 33) * 0xff51afd7ed558ccdULL;
	value = (value ^ value >> 33) * 0xc4ceb9fe1a85ec53ULL;
	return (value >> 11) * 0x1p-53;
}

double draw(void)
{
	return mix(++state * 0x9e3779b97f4a7c15ULL);
}

/* The same in every arm */
static double draw_for(u64 index)
{
	return mix((index + 1 + ((u64)path.seed << 40)) * 0x9e3779b97f4a7c15ULL);
}

u32 get_random_u32_below(u32 ceiling)
{
	return draw() * ceiling;
}

static bool earlier(const struct event *a, const struct event *b)
{
	/* In one comparison, since a branch here cannot be predicted */
	return ((__uint128_t)a->at << 64 | a->serial) < ((__uint128_t)b->at << 64 | b->serial);
}

static void schedule(u64 at, enum stage stage, enum direction direction, struct parcel *parcel)
{
	struct event event = { at, serial++, stage, direction, parcel };
	size_t place = event_count++;

	if (event_count > event_room) {
		event_room = 2 * event_count;
		events = realloc(events, event_room * sizeof(event)) ?: (abort(), NULL);
	}
	for (; place && earlier(&event, &events[(place - 1) / 2]); place = (place - 1) / 2)
		events[place] = events[(place - 1) / 2];
	events[place] = event;
}

static struct event take_event(void)
{
	struct event first = events[0], last = events[--event_count];
	size_t place = 0, child;

	for (; (child = 2 * place + 1) < event_count; place = child) {
		child += child + 1 < event_count && earlier(&events[child + 1], &events[child]);
		if (!earlier(&events[child], &last))
			break;
		events[place] = events[child];
	}
	events[place] = last;
	return first;
}

u64 net_next(void)
{
	return event_count ? events[0].at : NEVER;
}

double net_mbit(enum direction direction, u64 time)
{
	const struct side *side = &path.side[direction];
	u64 index = time / FADE_EVERY + ((u64)direction << 30);
	double mbit = side->mbit;

	if (side->step_s && (u64)(time / (side->step_s * SECOND)) % 2)
		mbit = side->other_mbit;
	if (side->fade)
		mbit *= exp(side->fade * (draw_for(index) + draw_for(index / 8 + (1ULL << 32)) - 1));
	return mbit;
}

/* When the line has sent @bytes, starting now */
static u64 sent_by(enum direction direction, u32 bytes)
{
	const struct recording *recording = &recordings[(int)setting.trace[direction]];
	u64 at = now, outage = setting.outage_s * SECOND;
	double left = bytes;

	if (outage && at >= outage && at < outage + SECOND)
		at = outage + SECOND;
	if (bottlenecks[direction].discipline == POLICER)
		return at + bytes * 8;
	if (!recording->length) {
		bottlenecks[direction].rate = net_mbit(direction, at) / 8 / US;
		return at + bytes / bottlenecks[direction].rate;
	}
	for (;; at += MS - at % MS) {
		double rate = recording->packets[at / MS % recording->length] * 1500.0 / MS;

		if (rate * (MS - at % MS) >= left)
			return at + left / rate;
		left -= rate * (MS - at % MS);
	}
}

static double rtt_ms_now(void)
{
	double swing = path.swing_s ? sin(2 * M_PI * now / (path.swing_s * SECOND)) :
		       2 * draw_for(now / (path.wander_every_ms * MS) + (1ULL << 33)) - 1;
	bool moved = path.new_rtt_s && now >= path.new_rtt_s * SECOND;

	return (moved ? path.new_rtt_ms : path.rtt_ms) + path.wander_ms * swing;
}

/* When what has left the ISP's queue at @at gets to the line's other end */
static u64 cross(enum direction direction, u64 at)
{
	const struct side *side = &path.side[direction];
	typeof(noise[0]) *past = &noise[direction];

	at += max(rtt_ms_now() / 2 + side->jitter_ms * (2 * draw() - 1), 0.0) * MS;
	at = max(at, past->last);
	past->last = at;
	while (side->bunch_max_ms && past->slot < at)
		past->slot += (side->bunch_min_ms + draw() * (side->bunch_max_ms - side->bunch_min_ms)) * MS;
	at = max(at, past->slot);
	if (path.stall_ms && at % (u64)(path.stall_every_ms * MS) < path.stall_ms * MS)
		at += path.stall_ms * MS - at % (u64)(path.stall_every_ms * MS);
	return at;
}

static struct address server_address(u32 server)
{
	return address_from_ipv4((u8[]){ 198, 18, server, 2 });
}

/* The modem, if it routes, comes before the ISP's. */
static struct address hop_address(u32 distance)
{
	return address_from_ipv4(distance <= setting.modem ? (u8[]){ 192, 168, distance, 1 } :
							     (u8[]){ 100, 64, distance, 1 });
}

static void tap(struct parcel *parcel)
{
	struct packet_facts facts = parcel->facts;

	if (setting.arm != SHAPER || parcel->host == BYPASSING_HOST)
		return;
	facts.at = pilot_time();
	facts.outgoing = parcel->direction == UP;
	if (parcel->stream != PROBE_STREAM) {
		facts.peer = server_address(parcel->server);
		facts.ttl = facts.outgoing ? 63 + setting.pc : 64 - SERVER_DISTANCE;
		facts.opens = parcel->bytes >= 1200 || (parcel->flow && parcel->packet.number < 2);
	}
	/* The real tap also shows only some timestamps of a fast line. */
	if (facts.kind == PACKET_STAMPED && path.side[DOWN].mbit > 30 &&
	    (facts.outgoing ? facts.stamp : facts.echo) % 8)
		return;
	pilot_see(&pilot, &facts);
}

/* Whether it belongs to a connection that has not been replaced */
static bool is_current(const struct parcel *parcel)
{
	const struct flow *flow = parcel->flow;

	return flow && (!flow->plan.reconnect || parcel->message == flow->offered);
}

void net_lose(struct parcel *parcel)
{
	if (is_current(parcel) && parcel->direction == parcel->flow->direction)
		parcel->flow->sender.log[parcel->packet.number % RING].dropped = true;
	free(parcel);
}

static void offer(struct buffer *buffer, enum stage serve, struct parcel *parcel)
{
	if (!buffer_add(buffer, parcel)) {
		net_lose(parcel);
	} else if (!buffer->serving) {
		buffer->serving = true;
		schedule(max(now, buffer->free_at), serve, parcel->direction, NULL);
	}
}

static struct parcel *serve(struct buffer *buffer, const struct event *event)
{
	struct parcel *parcel = buffer_take(buffer);

	buffer->serving = parcel;
	if (!parcel)
		return NULL;
	parcel->waited += now - parcel->entered;
	if (event->stage == SERVE_LINE)
		buffer->free_at = sent_by(event->direction, parcel->bytes);
	else if (buffer->rate)
		buffer->free_at = max(buffer->free_at, now) + parcel->bytes / buffer->rate;
	schedule(max(now, buffer->free_at), event->stage, event->direction, NULL);
	return parcel;
}

/* Turns a probe into the answer of the router at @distance, if it is meant for that one. */
static bool answers(struct parcel *parcel, u32 distance)
{
	struct packet_facts *facts = &parcel->facts;
	struct address own = hop_address(distance);

	if (facts->ttl != distance && !address_equal(&facts->peer, &own))
		return false;
	facts->kind = facts->ttl == distance ? PACKET_EXPIRED : PACKET_REPLY;
	facts->peer = own;
	parcel->direction = DOWN;
	return true;
}

static void reach_hop(struct parcel *parcel)
{
	u64 far = (setting.far_ms + (parcel->flow ? parcel->flow->plan.far_ms : 0)) * MS;

	if (parcel->ping) {
		parcel->direction = DOWN;
		schedule(now, ENTER_LINE, DOWN, parcel);
	} else if (parcel->flow) {
		schedule(now + far, ARRIVE, UP, parcel);
	} else if (setting.silent || !answers(parcel, setting.modem + 1) ||
		   (setting.answers_per_s && parcel->facts.kind == PACKET_REPLY &&
		    now - answered_at < SECOND / setting.answers_per_s)) {
		free(parcel);
	} else {
		answered_at = now;
		schedule(now + draw() * setting.slow_ms * MS, ENTER_LINE, DOWN, parcel);
	}
}

static void leave_home(struct parcel *parcel)
{
	tap(parcel);
	for (u32 distance = 1; parcel->stream == PROBE_STREAM && distance <= setting.modem; distance++) {
		if (answers(parcel, distance)) {
			schedule(now + MS, LEAVE_LINE, DOWN, parcel);
			return;
		}
	}
	offer(&bottlenecks[UP], SERVE_LINE, parcel);
}

static struct flow *arrive(struct parcel *parcel)
{
	struct flow *flow = is_current(parcel) ? parcel->flow : NULL;
	struct queue *queue = parcel->bound_for;

	parcel->packet.at = now;
	if (flow)
		queue->ring[queue->tail++ % RING] = parcel->packet;
	else if (parcel->ping)
		note_ping(parcel->born, parcel->waited, now - parcel->born);
	free(parcel);
	return flow;
}

static bool is_shaped(const struct parcel *parcel)
{
	return setting.arm != NO_SHAPER && parcel->host != BYPASSING_HOST;
}

/* Handles the next event. Returns the flow that a packet has reached, if any. */
struct flow *net_step(void)
{
	struct event event = take_event();
	enum direction direction = event.direction;
	struct parcel *parcel = event.parcel;

	switch (event.stage) {
	case ENTER_CAKE:
		if (is_shaped(parcel))
			offer(&cakes[UP], SERVE_CAKE, parcel);
		else
			leave_home(parcel);
		break;
	case SERVE_CAKE:
		parcel = serve(&cakes[direction], &event);
		if (parcel && direction == DOWN)
			return arrive(parcel);
		if (parcel)
			leave_home(parcel);
		break;
	case ENTER_LINE:
		offer(&bottlenecks[direction], SERVE_LINE, parcel);
		break;
	case SERVE_LINE:
		parcel = serve(&bottlenecks[direction], &event);
		if (parcel && draw() < path.side[direction].loss)
			net_lose(parcel);
		else if (parcel)
			schedule(cross(direction, bottlenecks[direction].free_at), LEAVE_LINE, direction, parcel);
		break;
	case LEAVE_LINE:
		if (direction == UP) {
			reach_hop(parcel);
			break;
		}
		tap(parcel);
		if (!is_shaped(parcel))
			return arrive(parcel);
		offer(&cakes[DOWN], SERVE_CAKE, parcel);
		break;
	case ENTER_SERVER_QUEUE:
		offer(&server_queue, SERVE_SERVER_QUEUE, parcel);
		break;
	case SERVE_SERVER_QUEUE:
		parcel = serve(&server_queue, &event);
		if (parcel)
			schedule(now, ENTER_LINE, DOWN, parcel);
		break;
	case ARRIVE:
		return arrive(parcel);
	}
	return NULL;
}

static void launch(const struct parcel *model)
{
	struct parcel *parcel = malloc(sizeof(*parcel)) ?: (abort(), NULL);
	bool first_server = model->flow && !model->server;

	*parcel = *model;
	parcel->born = now;
	if (parcel->direction == UP)
		schedule(now, ENTER_CAKE, UP, parcel);
	else if (first_server && setting.congested_mbit)
		schedule(now, ENTER_SERVER_QUEUE, DOWN, parcel);
	else
		schedule(now, ENTER_LINE, DOWN, parcel);
}

/* kernel/sim calls this for each packet, and then queue_add() for all but a handshake's. */
bool line_carry(const struct flow *flow, enum direction direction, u32 bytes, struct packet *packet)
{
	u32 index = flow - flows;

	next_parcel = (struct parcel){
		.flow = &flows[index], .direction = direction, .bytes = bytes, .stream = index,
		.host = flow->plan.host, .server = index % (u32)setting.servers,
		.message = flow->offered,
	};
	packet->at = now + line_wait(direction) +
		     (rtt_ms_now() + setting.far_ms + flow->plan.far_ms) / 2 * MS;
	packet->early = false;
	return true;
}

void queue_add(struct queue *queue, const struct packet *packet)
{
	struct packet_facts *facts = &next_parcel.facts;
	struct flow *flow = next_parcel.flow;
	double lie_ms = next_parcel.server ? 0 : setting.lie_ms * (now % SECOND) / SECOND;

	next_parcel.bound_for = queue;
	next_parcel.packet = *packet;
	*facts = (struct packet_facts){
		.kind = setting.stamps ? PACKET_STAMPED : PACKET_OTHER,
		.ports = next_parcel.stream,
		.stamp = packet->stamp,
	};
	if (next_parcel.direction == DOWN) {
		if (flow->direction == DOWN)
			facts->echo = packet->echo;
		else if (flow->data.head)
			facts->echo = flow->data.ring[(flow->data.head - 1) % RING].stamp;
		facts->echo -= (u32)lie_ms;
		facts->stamp -= (u32)lie_ms;
	}
	launch(&next_parcel);
}

u64 line_wait(enum direction direction)
{
	const struct buffer *buffer = &bottlenecks[direction];

	return buffer->discipline == FQ_CODEL ? 0 : buffer->bytes / buffer->rate;
}

void net_ping(void)
{
	launch(&(struct parcel){ .direction = UP, .bytes = 98, .stream = PING_STREAM,
				 .server = 1, .ping = true });
}

void net_probe(const struct probe *probe)
{
	launch(&(struct parcel){
		.direction = UP, .bytes = PROBE_BYTES, .stream = PROBE_STREAM, .host = MAX_HOSTS,
		.facts = { .kind = PACKET_REQUEST, .peer = probe->to, .ttl = probe->ttl,
			   .id = pilot.hops.id, .sequence = probe->sequence },
	});
}

static struct buffer buffer_of(enum discipline discipline, double mbit, double ms)
{
	return (struct buffer){ .discipline = discipline, .rate = mbit / 8 / US,
				.limit = mbit * 125 * ms, .target = 5 * MS, .interval = 100 * MS };
}

void net_start(void)
{
	now = 0;
	answered_at = 0;
	state = (u64)path.seed << 32;
	memset(lines, 0, sizeof(lines));
	memset(noise, 0, sizeof(noise));
	server_queue = buffer_of(FIFO, setting.congested_mbit, 300);
	for (int direction = UP; direction <= DOWN; direction++) {
		const struct side *side = &path.side[direction];

		bottlenecks[direction] = buffer_of(setting.discipline[direction], side->mbit, side->buffer_ms);
		cakes[direction] = buffer_of(FQ_CODEL, side->mbit * 0.95, 0);
		cakes[direction].limit = max(side->mbit * 125 * 250, 2.7e6);
		cakes[direction].by_host = true;
		cakes[direction].charges_drops = direction == DOWN;
	}
}

void net_end(void)
{
	struct buffer *all[] = { &cakes[UP], &cakes[DOWN], &bottlenecks[UP], &bottlenecks[DOWN],
				 &server_queue };

	while (event_count)
		free(take_event().parcel);
	for (size_t i = 0; i < COUNT(all); i++) {
		struct parcel *parcel;

		while ((parcel = buffer_take(all[i])))
			free(parcel);
	}
}

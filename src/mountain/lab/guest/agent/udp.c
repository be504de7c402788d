// SPDX-License-Identifier: GPL-2.0-only
/* UDP flows and probes: packets on a fixed schedule, timed one way or there and back. */
#include "agent.h"

#define HELLO_INTERVAL (100 * MS)

struct flow {
	struct ends ends;
	int64_t interval;
	int size;
	bool echo;

	struct watch client, server;
	struct timer send, hello;
	struct sockaddr_storage peer;	/* the client, as the server sees it through NAT */
	socklen_t peer_size;
	int64_t sent;
};

static struct {
	int64_t sequence, sent_at;
	char padding[65536];
} packet;

static void record(const struct flow *flow)
{
	printf("packet %ld %ld %ld\n", flow->ends.id, (long)packet.sequence,
	       (long)(now() - packet.sent_at));
}

/* A packet that cannot be sent is a lost packet, so errors are not fatal. */
static void send_down(struct flow *flow)
{
	sendto(flow->server.fd, &packet, flow->size, 0, (struct sockaddr *)&flow->peer,
	       flow->peer_size);
}

static void client_ready(struct watch *watch)
{
	struct flow *flow = OWNER(watch, struct flow, client);

	if (recv(watch->fd, &packet, sizeof(packet), 0) == flow->size)
		record(flow);
}

static void server_ready(struct watch *watch)
{
	struct flow *flow = OWNER(watch, struct flow, server);

	flow->peer_size = sizeof(flow->peer);
	if (recvfrom(watch->fd, &packet, sizeof(packet), 0, (struct sockaddr *)&flow->peer,
		     &flow->peer_size) != flow->size)
		return;
	if (flow->echo)
		send_down(flow);
	else
		record(flow);
}

/* A download cannot start before the server knows where the client is. */
static void hello(struct timer *timer)
{
	struct flow *flow = OWNER(timer, struct flow, hello);

	if (flow->peer_size)
		return;
	send(flow->client.fd, "", 1, 0);
	timer_set(timer, now() + HELLO_INTERVAL);
}

static void send_next(struct timer *timer)
{
	struct flow *flow = OWNER(timer, struct flow, send);
	int64_t next;

	packet.sequence = flow->sent++;
	packet.sent_at = now();
	if (flow->ends.up)
		send(flow->client.fd, &packet, flow->size, 0);
	else if (flow->peer_size)
		send_down(flow);
	else
		printf("unsent %ld %ld\n", flow->ends.id, (long)packet.sequence);
	next = flow->ends.start + flow->sent * flow->interval;
	if (next < flow->ends.stop)
		timer_set(timer, next);
}

void udp_plan(void)
{
	struct flow *flow = zeroed(sizeof(*flow));
	const struct addrinfo *address;
	int fd;

	read_ends(&flow->ends);
	flow->interval = number();
	flow->size = number();
	flow->echo = number();
	address = flow->ends.address;

	fd = socket_in(flow->ends.server, &flow->ends, SOCK_DGRAM);
	must(bind(fd, address->ai_addr, address->ai_addrlen), "bind");
	watch_add(&flow->server, server_ready, fd, EPOLLIN);
	fd = socket_in(flow->ends.client, &flow->ends, SOCK_DGRAM);
	must(connect(fd, address->ai_addr, address->ai_addrlen), "connect");
	watch_add(&flow->client, client_ready, fd, EPOLLIN);
	timer_add(&flow->send, send_next, flow->ends.start);
	timer_add(&flow->hello, hello, flow->ends.up ? NEVER : 0);
}

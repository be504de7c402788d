// SPDX-License-Identifier: GPL-2.0-only
/* Calls: many short flows to one port, each a new socket whose packets the server echoes. */
#include "agent.h"
#include <netinet/in.h>
#include <netinet/tcp.h>

#define SCTP_NODELAY	3
#define MESSAGE_BYTES	160

struct message {
	int64_t sequence;
	char padding[MESSAGE_BYTES - sizeof(int64_t)];
};

struct calls {
	struct ends ends;
	int protocol;
	int64_t interval, packets;	/* of each call */
	struct watch server;
};

struct call {
	const struct calls *group;
	long id;
	int64_t start, sent;
	bool connected;
	int64_t connect_time;		/* its packets are due that much later */
	struct watch socket;
	struct timer send;
};

/* The plan gives a group's calls right after it. */
static struct calls *latest;

static int open_socket(const struct calls *group, const char *host)
{
	bool udp = group->protocol == IPPROTO_UDP, tcp = group->protocol == IPPROTO_TCP;
	int fd, on = 1;

	enter_host(host);
	fd = must(socket(group->ends.address->ai_family,
			 (udp ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK, group->protocol),
		  "socket");
	if (!udp)
		must(setsockopt(fd, group->protocol, tcp ? TCP_NODELAY : SCTP_NODELAY, &on,
				sizeof(on)), "no delay");
	return fd;
}

static void echo(struct watch *watch)
{
	struct sockaddr_storage peer;
	socklen_t size = sizeof(peer);
	struct message message;
	long count = recvfrom(watch->fd, &message, sizeof(message), 0, (void *)&peer, &size);

	if (count > 0)
		sendto(watch->fd, &message, count, 0, size ? (void *)&peer : NULL, size);
	else if (!count || errno != EAGAIN)
		watch_close(watch);
}

static void accept_caller(struct watch *watch)
{
	watch_add(zeroed(sizeof(*watch)), echo,
		  must(accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK), "accept"), EPOLLIN);
}

static int64_t due(const struct call *call, int64_t sequence)
{
	return call->start + call->connect_time + sequence * call->group->interval;
}

/* A packet that cannot be sent is a lost packet. */
static void send_next(struct timer *timer)
{
	struct call *call = OWNER(timer, struct call, send);
	const struct message message = { .sequence = call->sent++ };

	send(call->socket.fd, &message, sizeof(message), 0);
	if (call->sent < call->group->packets)
		timer_set(timer, due(call, call->sent));
}

static void ready(struct watch *watch)
{
	struct call *call = OWNER(watch, struct call, socket);
	struct message message;

	if (!call->connected) {
		call->connected = true;
		call->connect_time = now() - call->start;
		call->send.fire = send_next;
		send_next(&call->send);
	}
	while (recv(watch->fd, &message, sizeof(message), MSG_PEEK) == sizeof(message)) {
		recv(watch->fd, &message, sizeof(message), 0);
		printf("echo %ld %ld %ld\n", call->id, (long)message.sequence,
		       (long)(now() - due(call, message.sequence)));
	}
}

/* The socket stays open to the end, so that no other call gets its address and port. */
static void dial(struct timer *timer)
{
	struct call *call = OWNER(timer, struct call, send);
	const struct addrinfo *server = call->group->ends.address;
	int fd = open_socket(call->group, call->group->ends.client);
	char host[NI_MAXHOST], port[NI_MAXSERV];
	struct sockaddr_storage own;
	socklen_t size = sizeof(own);

	if (connect(fd, server->ai_addr, server->ai_addrlen) && errno != EINPROGRESS)
		return;
	must(getsockname(fd, (void *)&own, &size), "getsockname");
	must(getnameinfo((void *)&own, size, host, sizeof(host), port, sizeof(port),
			 NI_NUMERICHOST | NI_NUMERICSERV), "getnameinfo");
	printf("dialled %ld %s %s\n", call->id, host, port);
	watch_add(&call->socket, ready, fd, EPOLLIN | EPOLLOUT | EPOLLET);
}

void calls_plan(void)
{
	struct calls *group = zeroed(sizeof(*group));
	const struct addrinfo *address;
	int fd;

	read_ends(&group->ends);
	group->protocol = number();
	group->interval = number();
	group->packets = number();
	address = group->ends.address;

	fd = open_socket(group, group->ends.server);
	must(bind(fd, address->ai_addr, address->ai_addrlen), "bind");
	if (group->protocol != IPPROTO_UDP)
		must(listen(fd, SOMAXCONN), "listen");
	watch_add(&group->server, group->protocol == IPPROTO_UDP ? echo : accept_caller, fd,
		  EPOLLIN);
	latest = group;
}

void call_plan(void)
{
	struct call *call = zeroed(sizeof(*call));

	call->group = latest;
	call->id = number();
	call->start = number();
	timer_add(&call->send, dial, call->start);
}

// SPDX-License-Identifier: GPL-2.0-only
/* TCP flows: endless, or transfers of a fixed size at a fixed interval. */
#include "agent.h"
#include <netinet/in.h>
#include <pthread.h>
#include <linux/inet_diag.h>
#include <linux/tcp.h>

#define SAMPLE_INTERVAL	(50 * MS)
#define READ_INTERVAL	(5 * MS)	/* of a slow reader */
#define ENDLESS		(INT64_MAX / 2)

struct flow {
	struct ends ends;
	int64_t size, interval;		/* size 0: endless */
	bool reconnect;			/* a connection for each transfer */
	int64_t read_rate;		/* bytes a second; 0: at once */
	int window_clamp, nodelay;

	struct watch listener, sender, receiver;
	struct timer offer, sample, read;
	int64_t offered, written, received;
	int64_t finished;		/* transfers */
	int64_t connected_at;
	bool draining;			/* a thread reads, see drain() */
	long retransmits, packets;	/* of closed connections */
	char congestion_control[16];
};

static char payload[128 * 1024];

static struct tcp_info info_of(const struct watch *end)
{
	struct tcp_info info = {};
	socklen_t size = sizeof(info);

	if (end->ready)
		must(getsockopt(end->fd, IPPROTO_TCP, TCP_INFO, &info, &size), "TCP_INFO");
	return info;
}

static void disconnect(struct flow *flow)
{
	const struct linger discard = { .l_onoff = 1 };
	struct tcp_info info = info_of(&flow->sender);
	socklen_t size = sizeof(flow->congestion_control);

	flow->retransmits += info.tcpi_total_retrans;
	flow->packets += info.tcpi_data_segs_out;
	if (flow->sender.ready) {
		getsockopt(flow->sender.fd, IPPROTO_TCP, TCP_CONGESTION,
			   flow->congestion_control, &size);
		/* Or megabytes of send buffer would keep the flow going. */
		setsockopt(flow->sender.fd, SOL_SOCKET, SO_LINGER, &discard, sizeof(discard));
	}
	watch_close(&flow->sender);
	if (flow->draining)
		shutdown(flow->receiver.fd, SHUT_RDWR);
	watch_close(&flow->receiver);
}

static void write_offered(struct watch *watch)
{
	struct flow *flow = OWNER(watch, struct flow, sender);

	while (watch->ready && flow->written < flow->offered) {
		long count = write(watch->fd, payload,
				   MIN(flow->offered - flow->written, (int64_t)sizeof(payload)));

		if (count < 0 && errno == EAGAIN)
			return;
		flow->written += must(count, "TCP write");
	}
}

static void receive(struct flow *flow, int64_t most)
{
	long count = recv(flow->receiver.fd, NULL, most, MSG_TRUNC);

	if (count < 0 && errno == EAGAIN)
		return;
	flow->received += must(count, "TCP read");
	while (flow->size && flow->received >= (flow->finished + 1) * flow->size) {
		int64_t began = flow->reconnect ? flow->connected_at :
				flow->ends.start + flow->finished * flow->interval;

		printf("transfer %ld %ld\n", flow->ends.id, (long)(now() - began));
		flow->finished++;
		if (flow->reconnect) {
			disconnect(flow);
			timer_set(&flow->offer, flow->connected_at + flow->interval);
		}
	}
}

static void read_all(struct watch *watch)
{
	receive(OWNER(watch, struct flow, receiver), INT32_MAX / 2);
}

static void read_slowly(struct timer *timer)
{
	struct flow *flow = OWNER(timer, struct flow, read);

	if (flow->receiver.ready)
		receive(flow, flow->read_rate * READ_INTERVAL / SECOND + 1);
	timer_set(timer, now() + READ_INTERVAL);
}

/* Reads each packet as it comes, but stays in the kernel meanwhile. A system
 * call for each packet would be most of the cost of running the guest.
 */
static void *drain(void *argument)
{
	int fd = (intptr_t)argument;

	while (recv(fd, NULL, INT32_MAX / 2, MSG_TRUNC | MSG_WAITALL) > 0)
		;
	close(fd);
	return NULL;
}

static void start_draining(struct flow *flow, int fd)
{
	pthread_t thread;

	must(fcntl(fd, F_SETFL, 0), "fcntl");
	errno = pthread_create(&thread, NULL, drain, (void *)must(dup(fd), "dup"));
	must(-errno, "pthread_create");
	flow->receiver = (struct watch){ .fd = fd, .ready = read_all };
	flow->draining = true;
}

static void attach(struct flow *flow, int fd, bool sends)
{
	if (sends) {
		must(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &flow->nodelay, sizeof(flow->nodelay)),
		     "TCP_NODELAY");
		watch_add(&flow->sender, write_offered, fd, EPOLLOUT | EPOLLET);
		return;
	}
	if (flow->window_clamp)
		must(setsockopt(fd, IPPROTO_TCP, TCP_WINDOW_CLAMP, &flow->window_clamp,
				sizeof(flow->window_clamp)), "TCP_WINDOW_CLAMP");
	if (flow->size || flow->read_rate)
		watch_add(&flow->receiver, read_all, fd, flow->read_rate ? 0 : EPOLLIN);
	else
		start_draining(flow, fd);
}

static void accept_client(struct watch *watch)
{
	struct flow *flow = OWNER(watch, struct flow, listener);

	attach(flow, must(accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK), "accept"), !flow->ends.up);
}

static void offer(struct timer *timer)
{
	struct flow *flow = OWNER(timer, struct flow, offer);
	const struct addrinfo *address = flow->ends.address;

	if (flow->reconnect || !flow->offered) {
		int fd = socket_in(flow->ends.client, &flow->ends, SOCK_STREAM);

		flow->connected_at = now();
		if (connect(fd, address->ai_addr, address->ai_addrlen) && errno != EINPROGRESS)
			must(-1, "connect");
		attach(flow, fd, flow->ends.up);
	}
	flow->offered += flow->size ? flow->size : ENDLESS;
	write_offered(&flow->sender);
	if (flow->size && !flow->reconnect)
		timer_set(timer, flow->ends.start + flow->offered / flow->size * flow->interval);
}

static void sample(struct timer *timer)
{
	struct flow *flow = OWNER(timer, struct flow, sample);
	struct tcp_info info = info_of(&flow->sender);
	int64_t time = MIN(now(), flow->ends.stop);
	struct tcp_bbr_info bbr = {};
	socklen_t size = sizeof(bbr);

	if (flow->draining)
		flow->received = info_of(&flow->receiver).tcpi_bytes_received;
	if (flow->sender.ready)
		getsockopt(flow->sender.fd, IPPROTO_TCP, TCP_CC_INFO, &bbr, &size);
	if (size != sizeof(bbr))
		bbr = (struct tcp_bbr_info){};
	printf("sample %ld %ld %ld %u %llu %u %u %u\n", flow->ends.id, (long)time,
	       (long)flow->received, info.tcpi_snd_cwnd,
	       info.tcpi_pacing_rate == ~0ULL ? 0 : info.tcpi_pacing_rate,
	       bbr.bbr_pacing_gain, bbr.bbr_cwnd_gain, info.tcpi_snd_wnd);
	if (time < flow->ends.stop) {
		timer_set(timer, MIN((time / SAMPLE_INTERVAL + 1) * SAMPLE_INTERVAL,
				     flow->ends.stop));
		return;
	}
	disconnect(flow);
	watch_close(&flow->listener);
	timer_set(&flow->offer, NEVER);
	timer_set(&flow->read, NEVER);
	printf("closed %ld %ld %ld %s\n", flow->ends.id, flow->retransmits, flow->packets,
	       flow->congestion_control);
}

void tcp_plan(void)
{
	struct flow *flow = zeroed(sizeof(*flow));
	int fd;

	read_ends(&flow->ends);
	flow->size = number();
	flow->interval = number();
	flow->reconnect = number();
	flow->read_rate = number();
	flow->window_clamp = number();
	flow->nodelay = number();

	fd = socket_in(flow->ends.server, &flow->ends, SOCK_STREAM);
	must(bind(fd, flow->ends.address->ai_addr, flow->ends.address->ai_addrlen), "bind");
	must(listen(fd, 8), "listen");
	watch_add(&flow->listener, accept_client, fd, EPOLLIN);
	timer_add(&flow->offer, offer, flow->ends.start);
	timer_add(&flow->sample, sample, flow->ends.start);
	timer_add(&flow->read, read_slowly, flow->read_rate ? flow->ends.start : NEVER);
}

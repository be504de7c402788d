// SPDX-License-Identifier: GPL-2.0-only
/* Make TCP connections between the namespaces "near" and "far" until the file "stop" exists,
 * mistreat them, and check every byte. The totals are kept in the file "totals".
 *
 * Any call may fail, since allocations do. Only wrong data or a stall is a fault.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORKERS		16
#define BULK_WORKERS	2	/* the others' transfers are too short for the brakes */
#define STALL_MS	240000
#define CHUNK		16384

struct end {
	int fd;
	size_t size, sent, received;	/* @size is what this end sends */
};

static const char *const controls[] = { "bbr3", "cubic", "bbr3", "bbr3vanilla", "lossy" };
#define BUILT_IN_CONTROLS 3

static int namespaces[2];
static atomic_ulong whole, broken, bytes;
static __thread unsigned int seed;

static unsigned int below(unsigned int limit)
{
	return rand_r(&seed) % limit;
}

static bool exists(const char *name)
{
	return !access(name, F_OK);
}

static uint8_t byte_at(const struct end *sender, size_t offset)
{
	return (offset + sender->size) * 0x9e3779b97f4a7c15ULL >> 56;
}

static void set(int fd, int option, int value)
{
	setsockopt(fd, IPPROTO_TCP, option, &value, sizeof(value));
}

/* While the file "unloading" exists, sockets let go of the modules. */
static void switch_control(int fd)
{
	const char *name = controls[below(exists("unloading") ? BUILT_IN_CONTROLS :
					  sizeof(controls) / sizeof(*controls))];

	setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, strlen(name));
}

static int new_socket(int side)
{
	int fd;

	if (setns(namespaces[side], CLONE_NEWNET))
		return -1;
	fd = socket(AF_INET6, SOCK_STREAM, 0);
	switch_control(fd);
	if (!below(20))
		set(fd, TCP_WINDOW_CLAMP, 30000);
	return fd;
}

/* If Linux cannot allocate a FIN, it keeps the socket, and its module, with no timer running. */
static void hang_up(int fd)
{
	const int on = 1;

	set(fd, TCP_KEEPIDLE, 10);
	set(fd, TCP_KEEPINTVL, 5);
	setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
	close(fd);
}

static bool wait_for(struct pollfd *fds, int count)
{
	int ready = poll(fds, count, STALL_MS);

	if (!ready)
		errx(1, "a connection made no progress for %d s", STALL_MS / 1000);
	return ready > 0;
}

/* Returns the far end, or -1. */
static int connect_from(int near, const char *to)
{
	struct sockaddr_in6 address = { .sin6_family = AF_INET6 };
	int listener = new_socket(1), far = -1;
	struct pollfd fds[2] = { { .fd = listener, .events = POLLIN }, { .fd = near } };
	socklen_t length = sizeof(address);

	inet_pton(AF_INET6, to, &address.sin6_addr);
	/* A byte, so that a lost last ACK of the handshake is made up for. */
	if (!bind(listener, (void *)&address, length) && !listen(listener, 1) &&
	    !getsockname(listener, (void *)&address, &length) &&
	    !connect(near, (void *)&address, length) &&
	    send(near, "", 1, MSG_NOSIGNAL) == 1 && wait_for(fds, 2) && fds[0].revents)
		far = accept(listener, NULL, NULL);
	close(listener);
	if (far >= 0 && recv(far, &length, 1, 0) != 1) {
		hang_up(far);
		return -1;
	}
	return far;
}

static bool send_more(struct end *end)
{
	size_t left = end->size - end->sent, size = left < CHUNK ? left : CHUNK;
	uint8_t data[CHUNK];
	ssize_t sent;

	for (size_t i = 0; i < size; i++)
		data[i] = byte_at(end, end->sent + i);
	sent = send(end->fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (sent > 0)
		end->sent += sent;
	return sent > 0 || errno == EAGAIN;
}

static bool receive_more(struct end *end, const struct end *peer)
{
	uint8_t data[CHUNK];
	ssize_t size = recv(end->fd, data, sizeof(data), MSG_DONTWAIT);

	if (size <= 0)
		return size < 0 && errno == EAGAIN;
	for (ssize_t i = 0; i < size; i++, end->received++)
		if (end->received >= peer->sent || data[i] != byte_at(peer, end->received))
			errx(1, "byte %zu of %zu is wrong", end->received, peer->size);
	bytes += size;
	return true;
}

/* Returns false if the connection broke, or is to be cut off. */
static bool exchange(struct end ends[2])
{
	while (ends[0].received < ends[1].size || ends[1].received < ends[0].size) {
		struct pollfd fds[2];

		for (int side = 0; side < 2; side++) {
			fds[side].fd = ends[side].fd;
			fds[side].events = POLLIN;
			fds[side].events |= ends[side].sent < ends[side].size ? POLLOUT : 0;
		}
		if (!wait_for(fds, 2) || !below(500))
			return false;
		for (int side = 0; side < 2; side++) {
			if (fds[side].revents & (POLLERR | POLLHUP) ||
			    (fds[side].revents & POLLOUT && !send_more(&ends[side])) ||
			    (fds[side].revents & POLLIN && !receive_more(&ends[side], &ends[!side])))
				return false;
			if (!below(100))
				switch_control(ends[side].fd);
		}
	}
	return true;
}

static void *work(void *number)
{
	const struct sockaddr nowhere = { .sa_family = AF_UNSPEC };
	unsigned int largest = (uintptr_t)number < BULK_WORKERS ? 150000 : 2000;
	const char *to = (uintptr_t)number % 2 ? "::ffff:10.7.0.2" : "fd07::2";
	int near = -1;

	seed = (uintptr_t)number;
	while (!exists("stop")) {
		struct end ends[2] = { { .size = below(largest) }, { .size = below(largest) } };

		near = near < 0 ? new_socket(0) : near;
		ends[0].fd = near;
		ends[1].fd = connect_from(near, to);
		if (ends[1].fd >= 0 && exchange(ends))
			whole++;
		else
			broken++;
		hang_up(ends[1].fd);
		/* Now and then, use the socket again. */
		if (below(8) || exists("unloading") || connect(near, &nowhere, sizeof(nowhere))) {
			hang_up(near);
			near = -1;
		}
	}
	hang_up(near);
	return NULL;
}

static void write_totals(void)
{
	FILE *file = fopen("totals.new", "w");

	if (!file)
		err(1, "totals.new");
	fprintf(file, "%lu %lu %lu\n", whole, broken, bytes);
	if (fclose(file) || rename("totals.new", "totals"))
		err(1, "totals");
}

int main(void)
{
	pthread_t workers[WORKERS];

	namespaces[0] = open("/run/netns/near", O_RDONLY);
	namespaces[1] = open("/run/netns/far", O_RDONLY);
	if (namespaces[0] < 0 || namespaces[1] < 0)
		err(1, "namespaces");
	for (uintptr_t i = 0; i < WORKERS; i++)
		if (pthread_create(&workers[i], NULL, work, (void *)i))
			errx(1, "no thread");
	for (; !exists("stop"); sleep(2))
		write_totals();
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	write_totals();
	return 0;
}

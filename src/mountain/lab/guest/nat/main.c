/*
 * Play all hosts around a NAT router, and time the router alone.
 *
 * The wire holds what eth2 sends or is sent until its next tick. So a burst is
 * sent after one tick, forwarded at the next and received at the third, and
 * around the second the guest does nothing but forward.
 *
 *   nat measure   print each burst's packets and busy time, and a quiet window's
 *   nat trace     forward one burst between two marks
 *   nat begin     wait until the host traces, then make a mark
 *   nat end       make a mark
 */
#include <arpa/inet.h>
#include <inttypes.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "nat.h"

#define MS 1000000LL
#define TICK (200 * MS) /* as in layout/router.py */
#define EARLY (10 * MS) /* we learn of a tick only once its first packets are through */
#define WINDOW (60 * MS)
#define GROUPS 5 /* of 8 packets for each client: 1,000 in a burst */
#define TRAIN 4
#define WARM_UP 2
#define BURSTS 9

static int wire;
static int in_flight;
static int64_t last_tick;
static uint8_t frame[FRAME_MAX];

static void require(bool ok, const char *trouble)
{
	if (ok)
		return;
	printf("mountain-lab: error: %s\n", trouble);
	exit(1);
}

static int64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static void sleep_to(int64_t ns)
{
	struct timespec time = { ns / (1000 * MS), ns % (1000 * MS) };

	require(ns > now(), "the kernel is too slow for the nat scenario's schedule");
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

/* Always 0 on a kernel that does not list its idle time, such as Linux 7.3. */
static int64_t busy_time(void)
{
	FILE *timers = fopen("/proc/timer_list", "r");
	int64_t idle = -1;
	char line[256];

	require(timers, "cannot read /proc/timer_list");
	while (idle < 0 && fgets(line, sizeof(line), timers))
		sscanf(line, " .idle_sleeptime : %" SCNd64, &idle);
	fclose(timers);
	return idle < 0 ? 0 : now() - idle;
}

/* A system call that nothing else makes. The host finds it in the trace. */
static void mark(void)
{
	sched_get_priority_min(SCHED_OTHER);
}

static void await_tracing(void)
{
	puts("mountain-lab: at 1");
	fflush(stdout);
	while (access("tracing", F_OK))
		sleep(1);
}

static int64_t busy_from(int64_t start)
{
	int64_t before;

	sleep_to(start);
	before = busy_time();
	mark();
	sleep_to(start + WINDOW);
	mark();
	return busy_time() - before;
}

static void put(size_t length)
{
	require(send(wire, frame, length, 0) == (ssize_t)length, "cannot send on eth2");
	in_flight++;
}

static void collect(void)
{
	for (bool first = true; in_flight; in_flight--, first = false) {
		ssize_t length = recv(wire, frame, sizeof(frame), 0);

		require(length > 0, "the router did not forward every packet");
		require(translated(frame, length), "the router translated a packet wrongly");
		if (first)
			last_tick = now();
	}
	deliver_data();
}

/* This also tells us when the wire ticks. */
static void open_flows(void)
{
	for (int client = 0; client < CLIENTS; client++) {
		put(tcp_ack(frame, client));
		put(udp(frame, client, UP));
	}
	collect();
}

static void burst(bool print)
{
	int64_t loaded, quiet;

	for (int turn = 0; turn < GROUPS * CLIENTS; turn++) {
		int client = turn % CLIENTS;

		for (int i = 1; i <= TRAIN; i++) {
			put(tcp_data(frame, client, i == TRAIN));
			if (i % 2 == 0)
				put(tcp_ack(frame, client));
		}
		put(udp(frame, client, UP));
		put(udp(frame, client, DOWN));
	}
	loaded = busy_from(last_tick + TICK - EARLY);
	require(loaded < WINDOW - 2 * EARLY, "a packet takes more than 40,000 instructions");
	quiet = busy_from(last_tick + TICK + WINDOW);
	if (print)
		printf("burst %d %" PRId64 " %" PRId64 "\n", in_flight, loaded, quiet);
	collect();
}

static void open_wire(void)
{
	struct sockaddr_ll address = {
		.sll_family = AF_PACKET,
		.sll_protocol = htons(ETH_P_IP),
		.sll_ifindex = if_nametoindex("eth2"),
	};
	/* The hosts' address is not eth2's own, so this kernel does not forward twice. */
	struct packet_mreq all = { address.sll_ifindex, PACKET_MR_PROMISC };
	struct timeval patience = { .tv_sec = 2 };
	int room = 16 << 20;

	wire = socket(AF_PACKET, SOCK_RAW, 0);
	require(wire >= 0 && address.sll_ifindex &&
		!bind(wire, (struct sockaddr *)&address, sizeof(address)) &&
		!setsockopt(wire, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &all, sizeof(all)) &&
		!setsockopt(wire, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)) &&
		!setsockopt(wire, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)),
		"cannot open a packet socket on eth2");
	require(!mlockall(MCL_CURRENT), "cannot lock memory");
}

int main(int argc, char **argv)
{
	const char *mode = argc == 2 ? argv[1] : "";
	bool trace = !strcmp(mode, "trace");

	if (!strcmp(mode, "begin") || !strcmp(mode, "end")) {
		if (*mode == 'b')
			await_tracing();
		mark();
		return 0;
	}
	require(trace || !strcmp(mode, "measure"), "usage: nat measure|trace|begin|end");
	open_wire();
	open_flows();
	for (int i = 0; i < WARM_UP; i++)
		burst(false);
	if (trace) {
		await_tracing();
		open_flows();
	}
	for (int i = 0; i < (trace ? 1 : BURSTS); i++)
		burst(!trace);
	return 0;
}

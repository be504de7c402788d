/* The packets of clients in 10.9.1.0/24 and of one server, on either side of the router. */
#include <arpa/inet.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <string.h>

#include "nat.h"

/* As in layout/nat.py. */
#define FIRST_CLIENT 0x0a09010a
#define ROUTER_WAN 0x0a090201
#define SERVER 0x0a090202
static const uint8_t router_mac[][ETH_ALEN] = {
	[UP] = { 0x52, 0x54, 0, 0, 9, 1 },
	[DOWN] = { 0x52, 0x54, 0, 0, 9, 2 },
};
static const uint8_t host_mac[ETH_ALEN] = { 0x52, 0x54, 0, 0, 9, 9 };

#define FIRST_PORT 40000
#define SERVER_PORT 443
#define MSS 1460
#define UDP_PAYLOAD 160
#define TTL 64

static struct {
	uint32_t sent, delivered;
	uint16_t id;
} downloads[CLIENTS];

static uint16_t checksum(const void *data, size_t length, uint32_t sum)
{
	for (const uint8_t *byte = data; length; byte += 2, length -= 2)
		sum += byte[0] << 8 | byte[1];
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return htons(~sum);
}

/*
 * `header` is TCP's or UDP's: both start with the ports. The payload is all
 * zeros, and so adds only its length to the checksum.
 */
static size_t wrap(uint8_t *frame, int client, enum direction direction, int protocol,
		   void *header, size_t header_size, uint16_t *check, size_t payload)
{
	uint32_t from = direction == UP ? FIRST_CLIENT + client : SERVER;
	uint32_t to = direction == UP ? SERVER : ROUTER_WAN;
	uint16_t ports[] = { htons(SERVER_PORT), htons(FIRST_PORT + client), htons(SERVER_PORT) };
	struct ether_header ethernet = { .ether_type = htons(ETHERTYPE_IP) };
	struct iphdr ip = {
		.version = 4,
		.ihl = sizeof(ip) / 4,
		.tot_len = htons(sizeof(ip) + header_size + payload),
		.id = payload == MSS ? htons(downloads[client].id++) : 0,
		.frag_off = htons(IP_DF),
		.ttl = TTL,
		.protocol = protocol,
		.saddr = htonl(from),
		.daddr = htonl(to),
	};
	uint8_t *end = frame;

	memcpy(ethernet.ether_dhost, router_mac[direction], ETH_ALEN);
	memcpy(ethernet.ether_shost, host_mac, ETH_ALEN);
	ip.check = checksum(&ip, sizeof(ip), 0);
	memcpy(header, ports + (direction == UP), 2 * sizeof(*ports));
	*check = checksum(header, header_size,
			  (from >> 16) + (from & 0xffff) + (to >> 16) + (to & 0xffff) +
			  protocol + header_size + payload);

	end = (uint8_t *)memcpy(end, &ethernet, sizeof(ethernet)) + sizeof(ethernet);
	end = (uint8_t *)memcpy(end, &ip, sizeof(ip)) + sizeof(ip);
	end = (uint8_t *)memcpy(end, header, header_size) + header_size;
	memset(end, 0, payload);
	return end + payload - frame;
}

static size_t segment(uint8_t *frame, int client, enum direction direction, bool push)
{
	struct tcphdr tcp = {
		.seq = htonl(1 + (direction == DOWN ? downloads[client].sent : 0)),
		.ack_seq = htonl(1 + (direction == UP ? downloads[client].delivered : 0)),
		.doff = sizeof(tcp) / 4,
		.ack = 1,
		.psh = push,
		.window = htons(UINT16_MAX),
	};
	size_t payload = direction == DOWN ? MSS : 0;

	downloads[client].sent += payload;
	return wrap(frame, client, direction, IPPROTO_TCP, &tcp, sizeof(tcp), &tcp.check, payload);
}

size_t tcp_data(uint8_t *frame, int client, bool push)
{
	return segment(frame, client, DOWN, push);
}

size_t tcp_ack(uint8_t *frame, int client)
{
	return segment(frame, client, UP, false);
}

size_t udp(uint8_t *frame, int client, enum direction direction)
{
	struct udphdr udp = { .len = htons(sizeof(udp) + UDP_PAYLOAD) };

	return wrap(frame, client, direction, IPPROTO_UDP, &udp, sizeof(udp), &udp.check,
		    UDP_PAYLOAD);
}

void deliver_data(void)
{
	for (int client = 0; client < CLIENTS; client++)
		downloads[client].delivered = downloads[client].sent;
}

bool translated(const uint8_t *frame, size_t length)
{
	struct iphdr ip;
	uint16_t ports[2];

	if (length < ETH_HLEN + sizeof(ip) + sizeof(ports))
		return false;
	memcpy(&ip, frame + ETH_HLEN, sizeof(ip));
	memcpy(ports, frame + ETH_HLEN + sizeof(ip), sizeof(ports));
	if (ip.ttl != TTL - 1 || checksum(&ip, sizeof(ip), 0))
		return false;
	if (ntohl(ip.daddr) == SERVER)
		return ntohl(ip.saddr) == ROUTER_WAN;
	return ntohl(ip.daddr) - FIRST_CLIENT == (uint32_t)ntohs(ports[1]) - FIRST_PORT;
}

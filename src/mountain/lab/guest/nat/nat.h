#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FRAME_MAX 1514
#define CLIENTS 25

enum direction { UP, DOWN };

/* Each writes one Ethernet frame, addressed to the router, and returns its length. */
size_t tcp_data(uint8_t *frame, int client, bool push);
size_t tcp_ack(uint8_t *frame, int client);
size_t udp(uint8_t *frame, int client, enum direction direction);

/* Later ACKs cover all data written so far. */
void deliver_data(void);

/* Whether the frame is one of ours after one hop and the right translation. */
bool translated(const uint8_t *frame, size_t length);

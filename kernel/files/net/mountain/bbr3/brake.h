/* SPDX-License-Identifier: GPL-2.0-only */
/* The brake: what bbr3 adds to BBRv3 to keep the queue short. */
#ifndef _MOUNTAIN_BBR3_BRAKE_H
#define _MOUNTAIN_BBR3_BRAKE_H

#include "../governor.h"
#include "model.h"

/* Beyond the governor's own events */
#define BBR3_BRAKE_PACING_CUT	BIT(16)
#define BBR3_BRAKE_CWND_CUT	BIT(17)

/* In percent, and changed at run time: @alpha and @floor up to 100, @ceiling up to 90. */
struct bbr3_brake_params {
	unsigned int alpha;
	unsigned int ceiling;
	unsigned int floor;
};

struct bbr3_brake {
	struct mountain_governor governor;
	u64 earlier_rate;	/* in the epoch before the meter's previous one */
	u32 pacing_cut;		/* stage one, as a gain */
	u32 loss_share;		/* of recent packets, in 2^-20 */
};

void bbr3_brake_screen(struct bbr3_brake *brake, struct bbr3_ack *ack);
u32 bbr3_brake_update(struct bbr3_brake *brake, const struct bbr3_brake_params *params,
		      struct bbr3 *bbr, const struct mountain_sample *sample);
void bbr3_brake_apply(const struct bbr3_brake *brake, struct bbr3 *bbr, u32 mss,
		      struct bbr3_output *output);

#endif /* _MOUNTAIN_BBR3_BRAKE_H */

// Shares work out among a CPU's cores so that each finds its data in its own caches next time.
//
// PoCL gives a work-group to whichever thread wakes first, so ranges fixed by id move between cores
// from launch to launch. Here each core has one work-item, and one range of PIECES pieces. A
// work-item starts on the range of the CPU that it finds itself on, and then helps with the rest.
//
// `tickets` starts at 0 and is left at 0. It has a count of the work-items that are done, then one
// of the pieces taken from each range, all SPACING apart so that no two share a cache line.
#pragma once
#include "../common.h"

INLINE uint own_range(void)
{
#ifdef __x86_64__
    uint place;
    __builtin_ia32_rdtscp(&place);
    return place & 0xFFF; // Linux keeps the CPU's number there
#else
    return get_global_id(0);
#endif
}

typedef struct {
    uint range, emptied; // where to look next, and how many ranges have been found empty
    uint begin, end;
} piece;

// The indices below `count` that fall to this work-item, in a kernel that has `tickets`.
#define EACH_TAKEN(type, index, count)                                 \
    for (piece p = {own_range()}; next_piece(&p, count, tickets);)     \
        for (type index = p.begin; index < p.end; index++)

// Moves `p` on to a piece of `count` things that nobody else has, if one is left.
INLINE bool next_piece(piece *p, uint count, __global uint *tickets)
{
    const uint ranges = get_global_size(0);
    for (; p->emptied < ranges; p->emptied++, p->range++) {
        const uint range = p->range % ranges, ticket = atomic_inc(tickets + (1 + range) * SPACING);
        if (ticket < PIECES) {
            const ulong number = range * PIECES + ticket;
            p->begin = number * count / (ranges * PIECES);
            p->end = (number + 1) * count / (ranges * PIECES);
            return true;
        }
    }
    if (arrives_last(tickets, ranges))
        for (uint range = 0; range < ranges; range++)
            atomic_xchg(tickets + (1 + range) * SPACING, 0);
    return false;
}

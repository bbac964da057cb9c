// A reduction along the middle axis of [outer, length, inner], shaped for CPUs; see state.h.
//
// Each work-item has a range of tasks. A task walks the axis for TILE slots at once,
// DEPTH steps at a time: several streams draw more from memory than one does.
// With ALONG, a vector's lanes lie along the axis and are merged at the end; otherwise they are
// neighbouring outputs. So the strategies are:
//   item    one line at a time, or a few strided columns, with the state in registers
//   group   a core stands in for the work-group and walks many outputs together: several lines, or
//           whole pages of columns with their states in its first-level cache
//   split   as group, on `parts` pieces of the axis; `join` then merges their states
#include "state.h"

#if ALONG
#define RUN LANES
typedef float value;
typedef uint position;
#define RESULT(v) (v).s0
#define LANE_NUMBERS PASTE(NUMBERS_, LANES)
#define NUMBERS_4 (int4)(0, 1, 2, 3)
#define NUMBERS_8 (int8)(NUMBERS_4, NUMBERS_4 + 4)
#define NUMBERS_16 (int16)(NUMBERS_8, NUMBERS_8 + 8)
#else
#define RUN 1
typedef floats value;
typedef uints position;
#define RESULT(v) (v)
#define LANE_NUMBERS 0
#endif

INLINE void finish(state s, uint slot, uint length, uint columns, int with_values,
                   __global value *values, __global position *indices)
{
#if ALONG
#pragma unroll
    for (int distance = LANES / 2; distance; distance /= 2) {
        state other;
        FOR(w, WORDS) other.word[w] = shuffle(s.word[w], as_uints(LANE_NUMBERS ^ distance));
        merge(&s, &other);
    }
#endif
    FOR(rank, K) {
        if (with_values)
            values[place(slot, rank, columns)] = RESULT(value_of(&s, rank, length));
#if INDICES
        indices[place(slot, rank, columns)] = RESULT(as_uints(index_of(&s, rank)));
#endif
    }
}

// `depth` steps for a whole tile, whose slots' lines begin at `starts`.
INLINE void advance(state *tile, const uint *starts, const __global floats *x, uint step,
                    uint depth, uint columns, uint ahead)
{
#if TILE <= 8
#pragma unroll // so that the tile stays in registers
#endif
    for (uint t = 0; t < TILE; t++) {
        FOR(d, depth) {
            const __global floats *from = x + starts[t] + (size_t)(step + d) * columns;
            if (LANES > 1)
                FETCH(from + ahead);
            take(&tile[t], *from, (int)((step + d) * RUN) + LANE_NUMBERS);
        }
    }
}

// `ahead` is how far past each vector read to prefetch, in vectors.
__kernel GROUP_OF(1)
void reduce(const __global floats *restrict x, uint slots, uint length, uint columns, uint parts,
            uint ahead, __global ints *restrict partials, int with_values,
            __global value *restrict values, __global position *restrict indices)
{
    const uint steps = length / RUN, span = (steps + parts - 1) / parts;
    const uint tiles = (slots + TILE - 1) / TILE, tasks = tiles * parts;
    // Lines are taken from far apart, so that each stream runs on into the next task's line.
    const uint apart = columns == 1 ? tiles : 1;

    for (uint task = share_begin(tasks), last = share_end(tasks); task < last; task++) {
        const uint part = task % parts, first = task / parts * (apart > 1 ? 1 : TILE);
        state tile[TILE];
        uint starts[TILE];
        for (uint t = 0; t < TILE; t++) {
            const uint slot = min(first + t * apart, slots - 1); // a ragged tile repeats its last slot
            starts[t] = slot / columns * steps * columns + slot % columns;
            tile[t] = empty();
        }

        const uint end = min(steps, (part + 1) * span);
        uint step = part * span;
        for (; step + DEPTH <= end; step += DEPTH)
            advance(tile, starts, x, step, DEPTH, columns, ahead);
        for (; DEPTH > 1 && step < end; step++)
            advance(tile, starts, x, step, 1, columns, ahead);

#pragma unroll 1
        for (uint t = 0, slot = first; t < TILE && slot < slots; t++, slot += apart) {
#if SPLIT
            __global ints *to = partials + (slot * parts + part) * WORDS;
            FOR(w, WORDS) to[w] = tile[t].word[w];
#else
            finish(tile[t], slot, length, columns, with_values, values, indices);
#endif
        }
    }
}

#if SPLIT
__kernel GROUP_OF(1)
void join(const __global ints *restrict partials, uint slots, uint length, uint columns, uint parts,
          int with_values, __global value *restrict values, __global position *restrict indices)
{
    for (uint slot = share_begin(slots), last = share_end(slots); slot < last; slot++) {
        state s = empty(), other;
        for (uint part = 0; part < parts; part++) {
            FOR(w, WORDS) other.word[w] = partials[(slot * parts + part) * WORDS + w];
            merge(&s, &other);
        }
        finish(s, slot, length, columns, with_values, values, indices);
    }
}
#endif

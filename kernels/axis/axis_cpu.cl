// A reduction along the middle axis of [outer, length, inner], shaped for CPUs; see state.h.
//
// Each work-item is a core with a range of tasks. A task walks the axis for TILE slots at once.
// With ALONG, a vector's lanes lie along the axis and are merged at the end; otherwise they are
// neighbouring outputs. So the strategies are:
//   item    each output has one accumulator, in a register
//   group   a core stands in for the work-group: its lanes share a contiguous axis, or it streams
//           whole pages of a strided one into a wide tile of states in its first-level cache
//   split   as group, on `parts` pieces of the axis; `join` then merges their states
#include "state.h"

#if ALONG
#define RUN LANES
typedef float value;
typedef uint position;
#define RESULT(v) (v).s0
#define LANE_NUMBERS vload_lanes(0, NUMBERS)
#define vload_lanes VECTOR_OF(vload)
__constant int NUMBERS[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
#else
#define RUN 1
typedef floats value;
typedef uints position;
#define RESULT(v) (v)
#define LANE_NUMBERS 0
#endif

INLINE void finish(state s, uint slot, uint length, uint columns, __global value *values,
                   __global position *indices)
{
#if ALONG
#pragma unroll
    for (int distance = LANES / 2; distance; distance /= 2) {
        state other;
        EACH(w, WORDS) other.word[w] = shuffle(s.word[w], as_uints(LANE_NUMBERS ^ distance));
        merge(&s, &other);
    }
#endif
    EACH(rank, K) {
#if VALUES
        values[place(slot, rank, columns)] = RESULT(value_of(&s, rank, length));
#endif
#if INDICES
        indices[place(slot, rank, columns)] = RESULT(as_uints(index_of(&s, rank)));
#endif
    }
}

__kernel GROUP_OF(1)
void reduce(const __global floats *restrict x, uint slots, uint length, uint columns, uint parts,
            __global ints *restrict partials, __global value *restrict values,
            __global position *restrict indices)
{
    const uint steps = length / RUN, span = (steps + parts - 1) / parts;
    const uint tiles = (columns + TILE - 1) / TILE, tasks = slots / columns * tiles * parts;
    // About a page ahead of the walk, in vectors.
    const size_t ahead = (size_t)columns * max(1, 1024 / (TILE * LANES));

    for (uint task = share_begin(tasks), last = share_end(tasks); task < last; task++) {
        const uint part = task % parts, outer = task / parts / tiles;
        const uint first = task / parts % tiles * TILE, width = min((uint)TILE, columns - first);
        state tile[TILE];
        for (uint t = 0; t < TILE; t++)
            tile[t] = empty();

        for (uint step = part * span, end = min(steps, step + span); step < end; step++) {
            const __global floats *from = x + (outer * steps + step) * columns + first;
            const ints index = (int)(step * RUN) + LANE_NUMBERS;
            // A ragged tile repeats its last column, so that the loop's length is a constant.
            for (uint t = 0; t < TILE; t++) {
                if (LANES > 1)
                    FETCH(from + ahead + t);
                take(&tile[t], from[TILE > 1 ? min(t, width - 1) : 0], index);
            }
        }

        for (uint t = 0; t < TILE && t < width; t++) {
            const uint slot = outer * columns + first + t;
#if SPLIT
            __global ints *to = partials + (slot * parts + part) * WORDS;
            EACH(w, WORDS) to[w] = tile[t].word[w];
#else
            finish(tile[t], slot, length, columns, values, indices);
#endif
        }
    }
}

#if SPLIT
__kernel GROUP_OF(1)
void join(const __global ints *restrict partials, uint slots, uint length, uint columns, uint parts,
          __global value *restrict values, __global position *restrict indices)
{
    for (uint slot = share_begin(slots), last = share_end(slots); slot < last; slot++) {
        state s = empty(), other;
        for (uint part = 0; part < parts; part++) {
            EACH(w, WORDS) other.word[w] = partials[(slot * parts + part) * WORDS + w];
            merge(&s, &other);
        }
        finish(s, slot, length, columns, values, indices);
    }
}
#endif

// Sums, softmax and norms of each row of a matrix, for any float dtype; see element.h.
//
// A row is `width` vectors. On a GPU a work-group of GROUP items takes one row, and each item holds
// up to HELD vectors of it in registers. On a CPU, GROUP is 1: a core takes pieces of the rows, and
// holds each in its first-level cache. Either way memory is read once, and statistics are in f32.
#include "element.h"
#include "functions.h"

#ifndef PIECES
#define TICKETS
#define EACH_ROW const uint row = get_group_id(0);
#define UNROLLED _Pragma("unroll")
#else
#include "pieces.h"
#define TICKETS , __global uint *tickets
#define EACH_ROW EACH_TAKEN(uint, row, rows)
#define UNROLLED
#endif
// This work-item's vectors: the h-th that it holds is the i-th of the row.
#define EACH_HELD \
    UNROLLED for (uint h = 0, i = get_local_id(0); h < HELD; h++, i += GROUP) if (i < width)

#define PLUS(a, b) ((a) + (b))
#define LARGER(a, b) ((a) > (b) ? (a) : (b))

INLINE float total(floats v, __local float *room)
{
    return across_group(FOLD(PLUS, v), false, room);
}

INLINE float largest(floats v, __local float *room)
{
    return across_group(FOLD(LARGER, v), true, room);
}

// While a CPU works on one row, it fetches the next, and the place for its result.
#define FETCH_NEXT_ROW(i) \
    FETCH(x + (row + 1) * width + i); \
    FETCH(out + (row + 1) * width + i)

// The sums are f32 whatever the dtype: near 9,000, neighbouring f16 values are 8 apart.
__kernel GROUP_OF(GROUP)
void row_sum(const __global packed *restrict x, uint rows, uint width,
             __global float *restrict out TICKETS)
{
    __local float room[GROUP];
    EACH_ROW {
        const __global packed *from = x + row * width;
        floats sum = 0;
        uint i = get_local_id(0);
        // Adding in batches keeps loads in flight, and the rounding error small.
        for (; i + (BATCH - 1) * GROUP < width; i += BATCH * GROUP) {
            floats batch = 0;
#pragma unroll
            for (uint u = 0; u < BATCH; u++) {
                fetch_ahead(from + i + u);
                batch += load(from + i + u * GROUP);
            }
            sum += batch;
        }
        for (; i < width; i += GROUP)
            sum += load(from + i);
        const float result = total(sum, room);
        if (get_local_id(0) == 0)
            out[row] = result;
    }
}

#ifdef HELD

__kernel GROUP_OF(GROUP)
void softmax(const __global packed *restrict x, uint rows, uint width,
             __global packed *restrict out TICKETS)
{
    __local float room[GROUP];
    floats held[HELD];
    EACH_ROW {
        floats tops = -INFINITY, sum = 0;
        EACH_HELD held[h] = load(x + row * width + i);
        EACH_HELD tops = LARGER(held[h], tops);
        const float top = largest(tops, room);
        EACH_HELD {
            FETCH_NEXT_ROW(i);
            sum += held[h] = exponential(held[h] - top);
        }
        const float scale = 1.0f / total(sum, room);
        EACH_HELD store(out + row * width + i, held[h] * scale);
    }
}

__kernel GROUP_OF(GROUP)
void rms_norm(const __global packed *restrict x, const __global packed *restrict weight,
              float epsilon, uint rows, uint width, __global packed *restrict out TICKETS)
{
    __local float room[GROUP];
    floats held[HELD];
    EACH_ROW {
        floats squares = 0;
        EACH_HELD held[h] = load(x + row * width + i);
        EACH_HELD squares += held[h] * held[h];
        const float scale = rsqrt(total(squares, room) / (width * LANES) + epsilon);
        EACH_HELD {
            FETCH_NEXT_ROW(i);
            store(out + row * width + i, held[h] * scale * load(weight + i));
        }
    }
}

// The variance is taken around the mean: mean(x^2) - mean(x)^2 cancels when the mean is large.
__kernel GROUP_OF(GROUP)
void layer_norm(const __global packed *restrict x, const __global packed *restrict weight,
                const __global packed *restrict bias, float epsilon, uint rows, uint width,
                __global packed *restrict out TICKETS)
{
    __local float room[GROUP];
    floats held[HELD];
    EACH_ROW {
        floats sum = 0, squares = 0;
        EACH_HELD held[h] = load(x + row * width + i);
        EACH_HELD sum += held[h];
        const float mean = total(sum, room) / (width * LANES);
        EACH_HELD {
            held[h] -= mean;
            squares += held[h] * held[h];
        }
        const float scale = rsqrt(total(squares, room) / (width * LANES) + epsilon);
        EACH_HELD {
            FETCH_NEXT_ROW(i);
            store(out + row * width + i, held[h] * scale * load(weight + i) + load(bias + i));
        }
    }
}

#endif

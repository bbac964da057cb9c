// The sum of n floats in one launch, shaped for CPUs.
//
// Each work-item is run by one core, and has a range of the input that it reads as STREAMS
// streams: the hardware prefetches each by itself, so more lines are in flight than one stream
// allows. The accumulators begin afresh every BLOCK steps, which keeps the rounding error small
// at any n. The last work-item to finish adds up their sums.
#include "../common.h"

#define STREAMS 8
#define BLOCK 256

INLINE float16 sum_block(const __global float16 *x, size_t count, size_t spacing)
{
    float16 sums[STREAMS / 2] = {0};
    for (size_t i = 0; i < count; i++)
        FOR(s, STREAMS) sums[s / 2] += x[s * spacing + i];
    FOR(s, STREAMS / 2 - 1) sums[0] += sums[s + 1];
    return sums[0];
}

__kernel GROUP_OF(1)
void sum(const __global float *restrict x, uint n, __global uint *partials, __global uint *arrived,
         __global float *total)
{
    const uint core = get_global_id(0), cores = get_global_size(0);
    const uint length = n / (16 * STREAMS * cores); // of each stream, in vectors
    const __global float16 *own = (const __global float16 *)x + core * STREAMS * length;

    float16 sums = 0;
    for (uint i = 0; i < length; i += BLOCK)
        sums += sum_block(own + i, min((uint)BLOCK, length - i), length);
    float rest = 0;
    for (uint i = 16 * STREAMS * cores * length + core; i < n; i += cores)
        rest += x[i];

    publish(partials + core, as_uint(sum16(sums) + rest));
    if (!arrives_last(arrived, cores))
        return;
    float value = 0;
    for (uint other = 0; other < cores; other++)
        value += as_float(collect(partials + other));
    *total = value;
}

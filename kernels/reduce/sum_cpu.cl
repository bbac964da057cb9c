// The sum of n floats in one launch, shaped for CPUs.
//
// Each work-item is a core that streams through one range, in blocks of BLOCK floats. Four vector
// accumulators hide the latency of an addition; starting them afresh in each block keeps the
// rounding error small at any n. The last core to finish adds up the cores' sums.
#include "../common.h"

#define BLOCK 4096

INLINE float16 sum_block(const __global float *x)
{
    float16 a = 0, b = 0, c = 0, d = 0;
    for (uint i = 0; i < BLOCK; i += 64) {
        a += load16(x + i);
        b += load16(x + i + 16);
        c += load16(x + i + 32);
        d += load16(x + i + 48);
    }
    return (a + b) + (c + d);
}

__kernel GROUP_OF(1)
void sum(const __global float *restrict x, uint n, __global uint *partials, __global uint *arrived,
         __global float *total)
{
    const uint core = get_global_id(0), cores = get_global_size(0), blocks = n / BLOCK;

    float16 sums = 0;
    for (uint block = share_begin(blocks), end = share_end(blocks); block < end; block++)
        sums += sum_block(x + block * BLOCK);
    float rest = 0;
    if (core == 0)
        for (uint i = blocks * BLOCK; i < n; i++)
            rest += x[i];

    publish(partials + core, as_uint(sum16(sums) + rest));
    if (!arrives_last(arrived, cores))
        return;
    float value = 0;
    for (uint other = 0; other < cores; other++)
        value += as_float(collect(partials + other));
    *total = value;
}

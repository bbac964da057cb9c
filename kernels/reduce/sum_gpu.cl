// The sum of n floats in one launch, shaped for GPUs.
//
// The grid strides over the input with UNROLL 16-byte loads in flight for each work-item. Each
// work-group of GROUP items publishes its sum, and the last to finish adds those up.
#include "../common.h"

__kernel GROUP_OF(GROUP)
void sum(const __global float *restrict x, uint n, __global uint *partials, __global uint *arrived,
         __global float *total)
{
    __local float room[GROUP];
    __local int is_last;
    const __global float4 *vectors = (const __global float4 *)x;
    const uint item = get_local_id(0), groups = get_num_groups(0), count = n / 4;

    float4 sums = 0;
    for (uint i = get_group_id(0) * GROUP * UNROLL + item; i < count; i += groups * GROUP * UNROLL) {
        float4 loaded[UNROLL];
#pragma unroll
        for (uint u = 0; u < UNROLL; u++)
            loaded[u] = i + u * GROUP < count ? vectors[i + u * GROUP] : 0;
#pragma unroll
        for (uint u = 0; u < UNROLL; u++)
            sums += loaded[u];
    }
    for (uint i = 4 * count + get_global_id(0); i < n; i += groups * GROUP)
        sums.x += x[i];

    float value = across_group(sum4(sums), false, room);
    if (item == 0) {
        publish(partials + get_group_id(0), as_uint(value));
        is_last = arrives_last(arrived, groups);
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (!is_last)
        return;

    value = 0;
    for (uint group = item; group < groups; group += GROUP)
        value += as_float(collect(partials + group));
    value = across_group(value, false, room);
    if (item == 0)
        *total = value;
}

// Counts bytes. Each work-group counts into local memory, where atomics are cheap, and then adds
// its counts to the global ones, which must start at zero.
#define BINS 256

__kernel void histogram(__global const uchar *data, uint n, __global uint *counts,
                        __local uint *own)
{
    for (uint bin = get_local_id(0); bin < BINS; bin += get_local_size(0))
        own[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint i = get_global_id(0); i < n; i += get_global_size(0))
        atomic_inc(&own[data[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint bin = get_local_id(0); bin < BINS; bin += get_local_size(0))
        atomic_add(&counts[bin], own[bin]);
}

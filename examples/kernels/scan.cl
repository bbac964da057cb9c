// An inclusive prefix sum. `scan_blocks` scans each block of GROUP elements and notes its total;
// once the totals are scanned in turn, `add_totals` adds to each block all that precedes it.
__kernel void scan_blocks(__global const int *in, uint n, __global int *out, __global int *totals)
{
    __local int sums[GROUP];
    const uint i = get_global_id(0), lane = get_local_id(0);
    sums[lane] = i < n ? in[i] : 0;
    for (uint reach = 1; reach < GROUP; reach *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        const int earlier = lane >= reach ? sums[lane - reach] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[lane] += earlier;
    }
    if (i < n)
        out[i] = sums[lane];
    if (lane == GROUP - 1)
        totals[get_group_id(0)] = sums[lane];
}

__kernel void add_totals(__global int *out, uint n, __global const int *totals)
{
    const uint i = get_global_id(0), block = get_group_id(0);
    if (i < n && block > 0)
        out[i] += totals[block - 1];
}

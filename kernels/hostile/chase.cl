// One work-item follows a linked list, so that each load waits for the one before: the time per
// load is the memory's latency. The checksum depends on the order of all the nodes, and is not on
// the path from one load to the next.
__kernel void chase(const __global uint *next, uint loads, __global uint *checksum)
{
    uint at = 0, sum = 0;
    for (uint load = 0; load < loads; load++) {
        at = next[at];
        sum += (at + 1) * (2 * load + 1);
    }
    *checksum = sum;
}

// out[row] = table[ids[row]], for rows of WIDTH elements.
#include "../common.h"

#ifdef GROUP
// For GPUs: one work-item for each vector of the output, so that a warp reads a row together.
// VECTOR is float4 where rows are a whole number of them, else float; WIDTH counts vectors.
__kernel GROUP_OF(GROUP)
void gather(const __global VECTOR *restrict table, const __global uint *restrict ids, uint rows,
            __global VECTOR *restrict out)
{
    const uint i = get_global_id(0), row = i / WIDTH;
    if (row < rows)
        out[i] = table[ids[row] * WIDTH + i % WIDTH];
}
#else
// For CPUs: each work-item copies a range of whole rows, unrolled over the WIDTH floats of one.
__kernel GROUP_OF(1)
void gather(const __global float *restrict table, const __global uint *restrict ids, uint rows,
            __global float *restrict out)
{
    for (uint row = share_begin(rows), end = share_end(rows); row < end; row++)
        copy_floats(out + row * WIDTH, table + ids[row] * WIDTH, WIDTH);
}
#endif

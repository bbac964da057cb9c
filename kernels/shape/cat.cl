// Joins tensors of one shape along axis 0: `count` of them, at most ten, in one launch. Each has
// `size` elements, and the first lands in place `first` of the output.
#include "../common.h"

#define INPUT(name) const __global VECTOR *restrict name
#define INPUTS \
    INPUT(x0), INPUT(x1), INPUT(x2), INPUT(x3), INPUT(x4), \
    INPUT(x5), INPUT(x6), INPUT(x7), INPUT(x8), INPUT(x9)
// An array of the pointers would go through memory; this stays in registers.
#define NTH(t) \
    (t < 5 ? (t == 0 ? x0 : t == 1 ? x1 : t == 2 ? x2 : t == 3 ? x3 : x4) \
           : (t == 5 ? x5 : t == 6 ? x6 : t == 7 ? x7 : t == 8 ? x8 : x9))

#ifdef GROUP
// For GPUs: one work-item for each VECTOR (float4 where sizes allow, else float). The grid's
// second dimension is the tensor.
__kernel GROUP_OF(GROUP)
void cat(INPUTS, uint first, uint count, uint size, __global VECTOR *restrict out)
{
    const uint i = get_global_id(0), tensor = get_global_id(1);
    if (i < size)
        out[(first + tensor) * size + i] = NTH(tensor)[i];
}
#else
// For CPUs: each work-item fills one range of the output, from the tensors that it overlaps.
__kernel GROUP_OF(1)
void cat(INPUTS, uint first, uint count, uint size, __global float *restrict out)
{
    for (uint at = share_begin(count * size), end = share_end(count * size); at < end;) {
        const uint tensor = at / size, i = at % size, length = min(size - i, end - at);
        copy_floats(out + first * size + at, NTH(tensor) + i, length);
        at += length;
    }
}
#endif

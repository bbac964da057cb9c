// Fixed work that measures the device rather than the suite.

#ifndef REAL
#define REAL float
#endif
#ifndef VECTOR
#define VECTOR REAL
#endif
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// Reads a buffer of zeros. The write never happens, but the compiler cannot know that.
__kernel void touch(__global uint4 *zeros)
{
    const uint4 v = zeros[get_global_id(0)];
    if (v.x | v.y | v.z | v.w)
        zeros[0] = v;
}

// Each work-item reads `count` vectors from each eighth of the data: one on a GPU, a long run on
// a CPU, which needs several streams at once to reach its memory's limit.
__kernel void stream(__global const float4 *data, __global float4 *out, uint count)
{
    const size_t eighth = get_global_size(0) * count;
    __global const float4 *p = data + get_global_id(0) * count;
    float4 sum = 0;
    for (uint i = 0; i < count; i++, p++)
        sum += ((p[0] + p[eighth]) + (p[2 * eighth] + p[3 * eighth]))
             + ((p[4 * eighth] + p[5 * eighth]) + (p[6 * eighth] + p[7 * eighth]));
    if (sum.x + sum.y + sum.z + sum.w < 0)
        out[0] = sum;
}

// Twelve independent chains, enough to fill every fused multiply-add pipe.
#define TWELVE(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11)
#define START(i) VECTOR x##i = seed + (REAL)i;
#define STEP(i) x##i = fma(x##i, scale, scale);
#define ADD(i) +x##i

__kernel void multiply_add(__global VECTOR *data, uint steps)
{
    const VECTOR seed = data[get_global_id(0)], scale = seed * (REAL)1e-3f + (REAL)0.5f;
    TWELVE(START)
    for (uint i = 0; i < steps; i += 4) {
        TWELVE(STEP) TWELVE(STEP) TWELVE(STEP) TWELVE(STEP)
    }
    data[get_global_id(0)] = (TWELVE(ADD)) * (REAL)1e-2f;
}

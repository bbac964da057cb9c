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

// Each work-item sums `count` vectors, `stride` apart, from `spacing` times its id: neighbours
// interleave on a GPU, and each streams through its own block on a CPU.
__kernel void stream(__global const float4 *data, __global float4 *out,
                     uint count, uint spacing, uint stride)
{
    __global const float4 *p = data + get_global_id(0) * spacing;
    float4 a = 0, b = 0, c = 0, d = 0;
    for (uint i = 0; i < count; i += 4) {
        a += p[(size_t)i * stride];
        b += p[(size_t)(i + 1) * stride];
        c += p[(size_t)(i + 2) * stride];
        d += p[(size_t)(i + 3) * stride];
    }
    a += b + c + d;
    if (a.x + a.y + a.z + a.w < 0)
        out[0] = a;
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

// Chains of operations in which each step needs the result of the one before.
//
// The start values and the number of steps arrive at run time, and the costly operation's operand
// is the chain's own value, so a compiler can neither fold a chain nor hoist part of it. The float
// chains drift instead of converging or turning chaotic: the result depends on every step, and
// rounding errors stay small enough to check it.
//
// A work-item runs LANES chains: a vector of them on a CPU, one elsewhere.
#include "../common.h"

#define CHAIN(name, type, next) \
    __kernel void name(const __global type *start, uint steps, __global type *out) \
    { \
        type x = start[get_global_id(0)]; \
        for (uint step = 0; step < steps; step++) \
            x = next; \
        out[get_global_id(0)] = x; \
    }

// Value noise in [0, 1): a hash at each point of the integer lattice, blended smoothly between.
INLINE floats hashed(uints point)
{
    return VECTOR_OF(convert_float)(as_ints((point ^ point >> 15) * 0x2C1B3C6Du >> 8));
}

INLINE floats octave(floats x, floats y)
{
    const floats left = floor(x), top = floor(y);
    const uints point = as_uints(VECTOR_OF(convert_int)(left)) * 0x9E3779B1u +
                        as_uints(VECTOR_OF(convert_int)(top)) * 0x85EBCA77u;
    floats u = x - left, v = y - top;
    u = u * u * (3.0f - 2.0f * u);
    v = v * v * (3.0f - 2.0f * v);
    const floats upper = mix(hashed(point), hashed(point + 0x9E3779B1u), u);
    const uints below = point + 0x85EBCA77u;
    const floats lower = mix(hashed(below), hashed(below + 0x9E3779B1u), u);
    return mix(upper, lower, v) * 0x1p-24f;
}

INLINE floats fractal(floats x, floats y)
{
    floats sum = 0;
#pragma unroll
    for (int scale = 1; scale <= 8; scale *= 2)
        sum += octave(x * (float)scale, y * (float)scale) * (0.5f / scale);
    return sum;
}

CHAIN(divide, floats, x + 0.004f / x)
CHAIN(square_root, floats, x + 0.002f * sqrt(x))
CHAIN(integer_divide, uints, x * 1664525u + x / ((x & 0xFFFu) + 3u) + 1u)
CHAIN(sine, floats, x + 0.01f * (sin(x) + 1.5f))
CHAIN(noise, floats, x + 0.02f * (fractal(x, 7.0f - 0.7f * x) + 0.25f))

// `table` is a permutation, so chains never merge.
__kernel void load(const __global uint *start, uint steps, __global uint *out,
                   const __global uint *table)
{
    uint at[LANES];
    FOR(i, LANES) at[i] = start[get_global_id(0) * LANES + i];
    for (uint step = 0; step < steps; step++)
        FOR(i, LANES) at[i] = table[at[i]];
    FOR(i, LANES) out[get_global_id(0) * LANES + i] = at[i];
}

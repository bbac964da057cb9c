// exp, log and pow on vectors of floats, to a few parts in ten million for results near 1.
//
// NVIDIA's GPUs have instructions for 2^x and log2(x). On a CPU, PoCL's library takes a vector
// apart, so POLYNOMIALS selects our own. Elsewhere the built-in functions serve.
#pragma once
#include "../common.h"

#if PTX

#define two_to_the native_exp2
#define log_two native_log2

#elif POLYNOMIALS

INLINE floats two_to_the(floats x)
{
    x = x < -160.0f ? (floats)-160.0f : x; // keeps a NaN
    x = x > 160.0f ? (floats)160.0f : x;
    // Rounds to a whole number, which is left in the low bits with twice an exponent's bias.
    const float shift = 0x1.8p23f + 254;
    const floats shifted = x + shift, f = x - (shifted - shift);
    // Taylor's series of 2^f, for |f| <= 1/2.
    floats p = 1.5403530e-4f;
    p = p * f + 1.3333558e-3f;
    p = p * f + 9.6181291e-3f;
    p = p * f + 5.5504109e-2f;
    p = p * f + 2.4022651e-1f;
    p = p * f + 6.9314718e-1f;
    p = p * f + 1.0f;
    // Two factors, since one float cannot hold every power of two that is needed.
    const uints whole = as_uints(shifted), first = whole >> 1;
    return p * as_floats(first << 23) * as_floats((whole - first) << 23);
}

INLINE floats log_two(floats x)
{
    const floats normal = x < FLT_MIN ? x * 0x1p23f : x;
    // normal = m * 2^e with m from sqrt(1/2) to sqrt(2), and log m = 2 atanh((m - 1) / (m + 1)).
    const ints e = (as_ints(normal) - as_int(M_SQRT1_2_F)) >> 23;
    const floats m = as_floats(as_ints(normal) - (e << 23));
    const floats z = (m - 1.0f) / (m + 1.0f), zz = z * z;
    const floats series = ((zz * (1.0f / 7) + 1.0f / 5) * zz + 1.0f / 3) * zz + 1.0f;
    const floats whole = VECTOR_OF(convert_float)(x < FLT_MIN ? e - 23 : e);
    const floats result = z * (2 * M_LOG2E_F) * series + whole;
    const floats special = x == 0.0f ? (floats)-INFINITY : x < 0.0f ? (floats)NAN : x;
    return ((x > 0.0f) & (x < INFINITY)) ? result : special;
}

#else

#define two_to_the exp2
#define log_two log2

#endif

INLINE floats exponential(floats x) { return two_to_the(x * M_LOG2E_F); }
INLINE floats logarithm(floats x) { return log_two(x) * M_LN2_F; }

// 2^(y log2 |x|), with the signs and special cases of C's pow.
INLINE floats power(floats x, floats y)
{
    const floats size = as_floats(as_ints(x) & INT_MAX);
    const ints is_one = (y == 0.0f) | (size == 1.0f);
    const floats result = is_one ? (floats)1.0f : two_to_the(y * log_two(size));
#define EITHER(a, b) ((a) | (b))
    if (FOLD(EITHER, as_ints(x)) >= 0) // no lane is negative; PoCL's any() is slow
        return result;
    const ints is_whole = trunc(y) == y, is_odd = is_whole & (trunc(0.5f * y) != 0.5f * y);
    const ints has_no_root = !is_whole & (x < 0.0f) & (x > -INFINITY);
    return has_no_root ? (floats)NAN : is_odd ? copysign(result, x) : result;
}

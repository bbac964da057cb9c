// How each dtype lies in memory, and how LANES elements become numbers and go back.
//
// `packed` is LANES elements in memory, and `numbers` is what arithmetic on them works with.
// DTYPE is F32, F16, BF16, or INTEGER with TYPE naming the type. The narrow floats are computed in
// f32 and rounded to nearest even once, so no device needs cl_khr_fp16.
#pragma once
#include "../common.h"

#define F32 1
#define F16 2
#define BF16 3
#define INTEGER 4

#if DTYPE == INTEGER
typedef VECTOR_OF(TYPE) packed;
typedef packed numbers;
#elif DTYPE == F32
typedef floats packed;
typedef floats numbers;
#else
typedef VECTOR_OF(ushort) packed;
typedef floats numbers;
#endif

// Asks for what a stream will need AHEAD bytes from here, unless that is 0.
INLINE void fetch_ahead(const __global packed *p)
{
#if AHEAD
    FETCH(p + AHEAD / sizeof(packed));
#endif
}

// With BYPASS a store goes past the caches, and so need not first read the line that it fills.
#if BYPASS && defined(__clang__)
INLINE void put(__global packed *p, packed v) { __builtin_nontemporal_store(v, p); }
#else
INLINE void put(__global packed *p, packed v) { *p = v; }
#endif

#if DTYPE == INTEGER || DTYPE == F32

INLINE numbers load(const __global packed *p) { return *p; }
INLINE void store(__global packed *p, numbers v) { put(p, v); }

#elif PTX && LANES == 8

// One 16-byte access, and conversions that take two elements at a time.
INLINE float2 unpack(uint pair)
{
#if DTYPE == BF16
    return as_float2((uint2)(pair << 16, pair & 0xFFFF0000));
#else
    float low, high;
    asm("{ .reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h; }"
        : "=f"(low), "=f"(high) : "r"(pair));
    return (float2)(low, high);
#endif
}

INLINE uint pack(float low, float high)
{
    uint pair;
#if DTYPE == BF16
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#else
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#endif
    return pair;
}

INLINE floats load(const __global packed *p)
{
    const uint4 v = *(const __global uint4 *)p;
    return (float8)(unpack(v.x), unpack(v.y), unpack(v.z), unpack(v.w));
}

INLINE void store(__global packed *p, floats v)
{
    *(__global uint4 *)p =
        (uint4)(pack(v.s0, v.s1), pack(v.s2, v.s3), pack(v.s4, v.s5), pack(v.s6, v.s7));
}

#elif DTYPE == F16

INLINE floats load(const __global packed *p)
{
    return VECTOR_OF(vload_half)(0, (const __global half *)p);
}

INLINE void store(__global packed *p, floats v)
{
    VECTOR_OF(vstore_half)(v, 0, (__global half *)p);
}

#else

INLINE floats load(const __global packed *p) { return as_floats(VECTOR_OF(convert_uint)(*p) << 16); }

INLINE void store(__global packed *p, floats v)
{
    const uints bits = as_uints(v), rounded = bits + 0x7FFF + ((bits >> 16) & 1);
    *p = VECTOR_OF(convert_ushort)(v != v ? (uints)0x7FC0 : rounded >> 16);
}

#endif

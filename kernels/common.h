// What the memory-bound families share on the device. PTX=1 selects NVIDIA's instructions; each
// has a portable path beside it.
#pragma once

#define INLINE static inline __attribute__((always_inline))
// Unasked, LLVM keeps to 256 bits on most CPUs with AVX-512. PoCL 7 then holds a float16 in two
// registers, and a kernel that counts on one spills.
#if defined(__x86_64__) && defined(__clang__)
#define FULL_WIDTH __attribute__((min_vector_width(512)))
#else
#define FULL_WIDTH
#endif
#define GROUP_OF(size) __attribute__((reqd_work_group_size(size, 1, 1))) FULL_WIDTH
#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)
#define WARP 32
#define FOR(index, count) _Pragma("unroll") for (uint index = 0; index < (count); index++)

// This work-item's share of `count` things: a range as long as every other's, to within one.
INLINE uint share_begin(uint count) { return (ulong)count * get_global_id(0) / get_global_size(0); }
INLINE uint share_end(uint count)
{
    return (ulong)count * (get_global_id(0) + 1) / get_global_size(0);
}

// Vectors of LANES elements, which may be 1.
#ifdef LANES
#if LANES == 1
#define VECTOR_OF(name) name
#else
#define VECTOR_OF(name) PASTE(name, LANES)
#endif
typedef VECTOR_OF(float) floats;
typedef VECTOR_OF(int) ints;
typedef VECTOR_OF(uint) uints;
#define as_floats(v) VECTOR_OF(as_float)(v)
#define as_ints(v) VECTOR_OF(as_int)(v)
#define as_uints(v) VECTOR_OF(as_uint)(v)
// One number from a vector's lanes, by an associative f(a, b).
#define FOLD(f, v) PASTE(FOLD_, LANES)(f, v)
#define FOLD_1(f, v) (v)
#define FOLD_2(f, v) f((v).x, (v).y)
#define FOLD_4(f, v) FOLD_2(f, f((v).lo, (v).hi))
#define FOLD_8(f, v) FOLD_4(f, f((v).lo, (v).hi))
#define FOLD_16(f, v) FOLD_8(f, f((v).lo, (v).hi))
#endif

// Asks a CPU for the cache line at any address, valid or not. Its own prefetcher stops at the end
// of each page, and PoCL's prefetch() does nothing.
#if defined(__x86_64__) || defined(__aarch64__)
#define FETCH(address) __builtin_prefetch((const void *)(size_t)(address), 0, 2)
#elif defined(cl_intel_vec_len_hint) // Intel's CPU runtime, which names no processor
#define FETCH(address) prefetch((const __global char *)(address), 1)
#else
#define FETCH(address)
#endif

// Sixteen floats at any float's address. PoCL splits vload16 and vstore16 into narrow pieces.
typedef float16 __attribute__((aligned(4))) loose_float16;
INLINE float16 load16(const __global float *p) { return *(const __global loose_float16 *)p; }
INLINE void store16(__global float *p, float16 v) { *(__global loose_float16 *)p = v; }

INLINE void copy_floats(__global float *to, const __global float *from, uint n)
{
    uint i = 0;
    for (; i + 16 <= n; i += 16)
        store16(to + i, load16(from + i));
    for (; i < n; i++)
        to[i] = from[i];
}

INLINE float sum4(float4 v) { return (v.x + v.y) + (v.z + v.w); }
INLINE float sum16(float16 v) { return sum4((v.lo.lo + v.lo.hi) + (v.hi.lo + v.hi.hi)); }

// Finishing in one launch: each work-group publishes its partial result and then arrives, and the
// last to arrive collects them all. The order of the arithmetic, and so the result, never varies.
// `arrived` starts at 0 and is left at 0.
#if PTX
INLINE void publish(__global uint *slot, uint word) { *(volatile __global uint *)slot = word; }
INLINE uint collect(__global uint *slot) { return *(volatile __global uint *)slot; }
INLINE bool arrives_last(__global uint *arrived, uint expected)
{
    uint before;
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(before) : "l"(arrived), "r"(expected - 1) : "memory");
    return before == expected - 1;
}
#else
// In OpenCL 1.2 only atomics are coherent between work-groups.
INLINE void publish(__global uint *slot, uint word) { atomic_xchg(slot, word); }
INLINE uint collect(__global uint *slot) { return atomic_or(slot, 0); }
INLINE bool arrives_last(__global uint *arrived, uint expected)
{
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    if (atomic_inc(arrived) != expected - 1)
        return false;
    atomic_xchg(arrived, 0);
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    return true;
}
#endif

#if PTX
// The word held by the lane whose number differs from this one's by the bits of `distance`.
INLINE uint exchange(uint word, uint distance)
{
    asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(word) : "r"(distance));
    return word;
}
#endif

#ifdef GROUP
// The sum, or the maximum, of `value` over a work-group of GROUP items, returned to each of them.
// `room` holds GROUP floats.
INLINE float across_group(float value, bool maximum, __local float *room)
{
#define COMBINE(a, b) (maximum ? fmax(a, b) : (a) + (b))
    if (GROUP == 1)
        return value;
    const uint item = get_local_id(0);
#if PTX && GROUP >= WARP
#pragma unroll
    for (uint distance = WARP / 2; distance; distance /= 2)
        value = COMBINE(value, as_float(exchange(as_uint(value), distance)));
    if (GROUP == WARP)
        return value;
    if (item % WARP == 0)
        room[item / WARP] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    value = room[item % (GROUP / WARP)];
#pragma unroll
    for (uint distance = GROUP / WARP / 2; distance; distance /= 2)
        value = COMBINE(value, as_float(exchange(as_uint(value), distance)));
#else
    room[item] = value;
    for (uint distance = GROUP / 2; distance; distance /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < distance)
            room[item] = COMBINE(room[item], room[item + distance]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    value = room[0];
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    return value;
#undef COMBINE
}
#endif

// One stage of the forward, unscaled transform of N complex128 values on a GPU.
//
// A stage is a Stockham pass of a large radix, LENGTH: it joins transforms of length DONE into
// ones LENGTH times as long. Each work-group does one such butterfly, itself a transform, in
// PASSES passes of radix RADIX. A work-item keeps RADIX values in registers, and local memory only
// carries them from one pass to the next. Up to 1,024 values take one stage; 16,384 take two.
#include "../common.h"
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

typedef double real;
#include "butterfly.h"

#define ITEMS (LENGTH / RADIX)
#define PADDED(index) ((index) + (index) / 8)  // against bank conflicts
#define DONE_BEFORE(pass) (1u << (pass) * (RADIX == 8 ? 3 : 2))
#define RADIX_OF(pass) (LENGTH / DONE_BEFORE(pass) < RADIX ? LENGTH / DONE_BEFORE(pass) : RADIX)

// roots[j] is exp(-2 pi i j / N).
__kernel GROUP_OF(ITEMS) void fft(const __global double2 *restrict x,
                                  const __global double2 *restrict roots,
                                  __global double2 *restrict out)
{
    __local double2 room[PADDED(LENGTH)];
    const uint item = get_local_id(0), group = get_group_id(0), k = group % DONE;

    // Every read of global memory starts here, so that their latencies overlap. A short last
    // pass gives each work-item several butterflies.
    Complex z[RADIX], root[PASSES][RADIX / 2];
    FOR(i, RADIX) z[i] = spread(x[group + (item + i * ITEMS) * (N / LENGTH)]);
    FOR(p, PASSES) FOR(j, RADIX / 2) if (p && j < RADIX / RADIX_OF(p)) {
        const uint done = DONE_BEFORE(p);
        root[p][j] = spread(roots[(item + j * ITEMS) % done * (N / (done * RADIX_OF(p)))]);
    }
    if (DONE > 1)
        FOR(i, RADIX)
            z[i] = times(z[i], spread(roots[(item + i * ITEMS) * k * (N / (DONE * LENGTH))]));

    FOR(p, PASSES) {
        const uint done = DONE_BEFORE(p), radix = RADIX_OF(p), each = RADIX / radix;
        FOR(j, RADIX / 2) if (j < each) {
            Complex power[RADIX];
            FOR(i, RADIX) if (p && i && i < radix) {
                power[i] = i == 1 ? root[p][j] : times(power[i / 2], power[i - i / 2]);
                z[j + i * each] = times(z[j + i * each], power[i]);
            }
            transform(z + j, radix, each);
        }
        if (p + 1 < PASSES) {
            if (p)
                barrier(CLK_LOCAL_MEM_FENCE);
            const uint first = item / done * done * RADIX + item % done;
            FOR(i, RADIX) room[PADDED(first + i * done)] = (double2)(z[i].re, z[i].im);
            barrier(CLK_LOCAL_MEM_FENCE);
            FOR(i, RADIX) z[i] = spread(room[PADDED(item + i * ITEMS)]);
        }
    }
    out += (group - k) * LENGTH + k;
    FOR(i, RADIX) out[(item + i * ITEMS) * DONE] = (double2)(z[i].re, z[i].im);
}

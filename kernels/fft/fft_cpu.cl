// The forward, unscaled transform of N complex128 values on a CPU. N is a power of two.
//
// The input is read as ROWS rows of LANES values, with real and imaginary parts in separate
// vectors. Stockham passes of radix RADIX transform the columns, all lanes at once and without a
// shuffle. The last pass turns each value by its root of unity, transposes LANES x LANES blocks
// and transforms across them, which leaves the output in order.
//
// One core does it all: at these sizes, waking another costs more than it saves.
#include "../common.h"
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

typedef PASTE(double, LANES) real;
#include "butterfly.h"

#define ROWS (N / LANES)

// Between pairs of (re, im) and a vector of each.
INLINE Complex unzip(real low, real high)
{
    return make((real)(low.even, high.even), (real)(low.odd, high.odd));
}

INLINE Complex zip(Complex z)
{
    real low, high;
    low.even = z.re.lo, low.odd = z.im.lo;
    high.even = z.re.hi, high.odd = z.im.hi;
    return make(low, high);
}

INLINE Complex load(const __global real *rows, uint row)
{
    return make(rows[2 * row], rows[2 * row + 1]);
}

INLINE void store(__global real *rows, uint row, Complex z)
{
    rows[2 * row] = z.re;
    rows[2 * row + 1] = z.im;
}

// From transforms of length `done` to transforms `radix` times as long.
INLINE void pass(const __global real *from, __global real *to,
                 const __global double2 *roots, const uint radix, const uint done)
{
    for (uint start = 0; start < ROWS / radix; start += done)
        for (uint k = 0; k < done; k++) {
            Complex z[RADIX];
            FOR(i, RADIX) if (i < radix) {
                z[i] = load(from, start + k + i * (ROWS / radix));
                if (done == 1)
                    z[i] = unzip(z[i].re, z[i].im);
                else if (i)
                    z[i] = times(z[i], spread(roots[i * k * (ROWS / (radix * done))]));
            }
            transform(z, radix, 1);
            FOR(i, RADIX) if (i < radix) store(to, start * radix + k + i * done, z[i]);
        }
}

// Unzipping all the values log2(LANES) times transposes them.
INLINE void transpose(Complex *z)
{
#pragma unroll
    for (uint size = 1; size < LANES; size *= 2) {
        Complex next[LANES];
        FOR(i, LANES / 2) {
            const Complex re = unzip(z[2 * i].re, z[2 * i + 1].re);
            const Complex im = unzip(z[2 * i].im, z[2 * i + 1].im);
            next[i] = make(re.re, im.re);
            next[i + LANES / 2] = make(re.im, im.im);
        }
        FOR(i, LANES) z[i] = next[i];
    }
}

// roots[j] is exp(-2 pi i j / ROWS). `turns` holds exp(-2 pi i j / N), for j up to ROWS, as rows.
__kernel GROUP_OF(1) void fft(const __global real *x, const __global double2 *roots,
                              const __global real *turns, __global real *scratch,
                              __global real *out)
{
    // The passes alternate between the two arrays, so that the last of them fills `scratch`.
    const __global real *from = x;
    FOR(p, PASSES) {
        const uint done = 1u << p * (RADIX == 8 ? 3 : 2);
        __global real *to = (PASSES - p) % 2 ? scratch : out;
        pass(from, to, roots, ROWS / done < RADIX ? ROWS / done : RADIX, done);
        from = to;
    }
    for (uint block = 0; block < ROWS / LANES; block++) {
        Complex z[LANES], turn[LANES];
        FOR(i, LANES) z[i] = load(scratch, block * LANES + i);
        transpose(z);
        turn[1] = load(turns, block);
        FOR(i, LANES) if (i > 1) turn[i] = times(turn[i / 2], turn[i - i / 2]);
        FOR(i, LANES) if (i) z[i] = times(z[i], turn[i]);
        transform(z, LANES, 1);
        FOR(i, LANES) store(out, block + i * (ROWS / LANES), zip(z[i]));
    }
}

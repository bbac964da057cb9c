// Complex arithmetic and small transforms in registers, on `real`: a double or a vector of them.
#pragma once
#include "../common.h"

typedef struct { real re, im; } Complex;

INLINE Complex make(real re, real im) { const Complex z = {re, im}; return z; }
INLINE Complex spread(double2 z) { return make(z.x, z.y); }
INLINE Complex plus(Complex a, Complex b) { return make(a.re + b.re, a.im + b.im); }
INLINE Complex minus(Complex a, Complex b) { return make(a.re - b.re, a.im - b.im); }
INLINE Complex times(Complex a, Complex b)
{
    return make(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

// z exp(-2 pi i / 4) and z exp(-2 pi i / 8).
INLINE Complex quarter_turn(Complex z) { return make(z.im, -z.re); }
INLINE Complex eighth_turn(Complex z)
{
    return make(M_SQRT1_2 * (z.re + z.im), M_SQRT1_2 * (z.im - z.re));
}

INLINE void transform4(Complex *z, const uint stride)
{
    const Complex a = plus(z[0], z[2 * stride]), b = minus(z[0], z[2 * stride]);
    const Complex c = plus(z[stride], z[3 * stride]);
    const Complex d = quarter_turn(minus(z[stride], z[3 * stride]));
    z[0] = plus(a, c);
    z[stride] = plus(b, d);
    z[2 * stride] = minus(a, c);
    z[3 * stride] = minus(b, d);
}

// The forward transform of 2, 4 or 8 values that lie `stride` apart, in place and in order.
INLINE void transform(Complex *z, const uint radix, const uint stride)
{
    if (radix == 2) {
        const Complex a = z[0], b = z[stride];
        z[0] = plus(a, b);
        z[stride] = minus(a, b);
    } else if (radix == 4) {
        transform4(z, stride);
    } else {
        Complex even[4], odd[4];
        FOR(i, 4) {
            even[i] = z[2 * i * stride];
            odd[i] = z[(2 * i + 1) * stride];
        }
        transform4(even, 1);
        transform4(odd, 1);
        odd[1] = eighth_turn(odd[1]);
        odd[2] = quarter_turn(odd[2]);
        odd[3] = quarter_turn(eighth_turn(odd[3]));
        FOR(i, 4) {
            z[i * stride] = plus(even[i], odd[i]);
            z[(i + 4) * stride] = minus(even[i], odd[i]);
        }
    }
}

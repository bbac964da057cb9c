// C = A B on a CPU, for BATCH row-major products of M x K by K x N.
//
// Each work-item is one core's task. It copies a block of B (DEPTH x WIDTH, sized for the L2
// cache) into panels that read as one stream. It then passes A over them, ROWS rows at a time,
// holding ROWS x VECTORS vectors of C in registers: 6 x 4 of AVX-512's 32, 6 x 2 of AVX2's 16.
//
// With COMPLEX, N and K count real numbers. A row b of B is packed as the two rows b and i b,
// which turns the complex product into a real one with the same number of operations.
//
// REAL, LANES    the element type, and how many fill a vector register
// HEIGHT         rows of C in one block; fewer than M when the cores outnumber the column blocks
#include "../common.h"

#if COMPLEX
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

typedef PASTE(REAL, LANES) vector;
typedef vector __attribute__((aligned(sizeof(REAL)))) loose_vector;

#define PANEL (VECTORS * LANES)
#define ACROSS ((N + WIDTH - 1) / WIDTH)
#define DOWN ((M + HEIGHT - 1) / HEIGHT)

// A vector of which only the first `count` elements need exist.
INLINE vector load(const __global REAL *from, int count)
{
    if (N % PANEL == 0 || count >= LANES)
        return *(const __global loose_vector *)from;
    REAL part[LANES];
    for (int i = 0; i < LANES; i++)
        part[i] = i < count ? from[i] : 0;
    return PASTE(vload, LANES)(0, part);
}

INLINE void store(__global REAL *to, int count, vector value)
{
    if (N % PANEL == 0 || count >= LANES) {
        *(__global loose_vector *)to = value;
        return;
    }
    REAL part[LANES];
    PASTE(vstore, LANES)(value, 0, part);
    for (int i = 0; i < count; i++)
        to[i] = part[i];
}

INLINE void pack(__global vector *restrict panels, const __global REAL *restrict b, int depth,
                 int width)
{
    for (int k = 0; k < depth; k += 1 + COMPLEX, b += N)
        for (int column = 0; column < width; column += PANEL)
#pragma unroll
            for (int v = 0; v < VECTORS; v++) {
                __global vector *to = panels + column / LANES * depth + k * VECTORS + v;
                const vector value = load(b + column + v * LANES, width - column - v * LANES);
                to[0] = value;
#if COMPLEX
                vector turned;
                turned.even = -value.odd;
                turned.odd = value.even;
                to[VECTORS] = turned;
#endif
            }
}

// `rows` is a constant wherever this is called, so that `sum` lives in registers.
INLINE void multiply(const int rows, const __global REAL *restrict a,
                     const __global vector *restrict panel, __global REAL *restrict c, int depth,
                     int width, bool adds)
{
    vector sum[ROWS][VECTORS];
#pragma unroll
    for (int r = 0; r < ROWS; r++)
#pragma unroll
        for (int v = 0; v < VECTORS; v++)
            sum[r][v] = 0;
#pragma unroll 4
    for (long k = 0; k < depth; k++)
#pragma unroll
        for (int r = 0; r < ROWS; r++)
#pragma unroll
            for (int v = 0; v < VECTORS; v++)
                if (r < rows)
                    sum[r][v] += a[r * K + k] * panel[k * VECTORS + v];
#pragma unroll
    for (int r = 0; r < ROWS; r++)
#pragma unroll
        for (int v = 0; v < VECTORS; v++)
            if (r < rows) {
                __global REAL *to = c + r * N + v * LANES;
                const int count = width - v * LANES;
                store(to, count, adds ? sum[r][v] + load(to, count) : sum[r][v]);
            }
}

__kernel GROUP_OF(1) void matmul(const __global REAL *restrict as, const __global REAL *restrict bs,
                                 __global REAL *restrict cs, __global REAL *restrict scratch)
{
    __global vector *panels = (__global vector *)(scratch + get_global_id(0) * DEPTH * WIDTH);
    const int end = share_end(BATCH * DOWN * ACROSS);
    for (int block = share_begin(BATCH * DOWN * ACROSS); block < end; block++) {
        const int batch = block / (DOWN * ACROSS);
        const int top = block / ACROSS % DOWN * HEIGHT, bottom = min(top + HEIGHT, M);
        const int left = block % ACROSS * WIDTH, width = min(WIDTH, N - left);
        for (int k = 0; k < K; k += DEPTH) {
            const int depth = K % DEPTH ? min(DEPTH, K - k) : DEPTH;
            pack(panels, bs + ((batch * K + k) >> COMPLEX) * N + left, depth, width);
            for (int row = top; row < bottom; row += ROWS)
                for (int column = 0; column < width; column += PANEL) {
                    const __global REAL *a = as + (batch * M + row) * K + k;
                    const __global vector *panel = panels + column / LANES * depth;
                    __global REAL *c = cs + (batch * M + row) * N + left + column;
                    if (row + ROWS <= M)
                        multiply(ROWS, a, panel, c, depth, width - column, k > 0);
                    else
                        multiply(M % ROWS, a, panel, c, depth, width - column, k > 0);
                }
        }
    }
}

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

// For the ragged right-hand edge. Inlined into every row, these would take seconds to build.
static __attribute__((noinline)) void copy(REAL *to, const __global REAL *from, int count)
{
    for (int i = 0; i < PANEL; i++)
        to[i] = i < count ? from[i] : 0;
}

static __attribute__((noinline)) void finish(__global REAL *to, const REAL *from, int count,
                                             bool adds)
{
    for (int i = 0; i < count; i++)
        to[i] = adds ? to[i] + from[i] : from[i];
}

INLINE void pack(__global vector *panels, const __global REAL *b, int depth, int width)
{
    for (int k = 0; k < depth; k += 1 + COMPLEX, b += N)
        for (int column = 0; column < width; column += PANEL) {
            const bool is_whole = N % PANEL == 0 || column + PANEL <= width;
            __global vector *to = panels + column / LANES * depth + k * VECTORS;
            vector edge[VECTORS];
            if (!is_whole)
                copy((REAL *)edge, b + column, width - column);
            FOR(v, VECTORS) {
                const vector value =
                    is_whole ? ((const __global loose_vector *)(b + column))[v] : edge[v];
                to[v] = value;
#if COMPLEX
                vector turned;
                turned.even = -value.odd;
                turned.odd = value.even;
                to[VECTORS + v] = turned;
#endif
            }
        }
}

// `rows` is a constant wherever this is called, so that `sum` lives in registers.
INLINE void multiply(const int rows, const __global REAL *a, const __global vector *panel,
                     __global REAL *c, int depth, int width, bool adds)
{
    vector sum[ROWS][VECTORS];
    FOR(r, ROWS) FOR(v, VECTORS) {
        sum[r][v] = 0;
        FETCH(c + r * N + v * LANES);
    }
#pragma unroll 4
    for (long k = 0; k < depth; k++)
        FOR(r, ROWS) FOR(v, VECTORS) if (r < rows)
            sum[r][v] += a[r * K + k] * panel[k * VECTORS + v];

    if (N % PANEL == 0 || width >= PANEL) {
        FOR(r, ROWS) FOR(v, VECTORS) if (r < rows) {
            __global loose_vector *to = (__global loose_vector *)(c + r * N) + v;
            *to = adds ? *to + sum[r][v] : sum[r][v];
        }
        return;
    }
    vector edge[ROWS][VECTORS];
    FOR(r, ROWS) FOR(v, VECTORS) edge[r][v] = sum[r][v];
    for (int r = 0; r < rows; r++)
        finish(c + r * N, (REAL *)edge[r], width, adds);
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

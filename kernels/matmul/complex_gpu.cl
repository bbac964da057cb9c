// C = A B in complex128 on a GPU, for BATCH row-major products of M x K by K x N.
//
// A warp computes WARP_M x WARP_N of C as 16 x 8 fragments, with four real products for each
// complex one. Operands go from the cache straight into registers, one step ahead of their use.
// WARPS warps lie side by side and so share their rows of A; SLICES teams of them each take a
// part of K and add their sums at the end.
//
// PTX=1 multiplies fragments on Hopper's f64 tensor cores. Elsewhere each lane loads the whole
// rows and columns of its own four elements, and multiplies them itself.
#include "../common.h"
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define DOWN (WARP_M / 16)
#define ACROSS (WARP_N / 8)
#define STEP (PTX ? 4 : 1)
#define WHOLE_TILES (M % WARP_M == 0 && N % (WARPS * WARP_N) == 0 && K % (STEP * SLICES) == 0)

// Lane 4 r + c holds rows r and r + 8, columns 2 c and 2 c + 1, of each fragment of C.
typedef struct { double4 re, im; } Fragment;
typedef struct { double2 a[DOWN][2], b[ACROSS][PTX ? 1 : 2]; } Operands;

INLINE double2 element(const __global double2 *matrix, uint rows, uint columns, uint row,
                       uint column)
{
    return WHOLE_TILES || (row < rows && column < columns) ? matrix[row * columns + column] : 0;
}

INLINE Operands fetch(const __global double2 *a, const __global double2 *b, uint top, uint left,
                      uint k, uint lane)
{
    Operands got;
    k += lane % STEP;
    FOR(i, DOWN) FOR(h, 2) got.a[i][h] = element(a, M, K, top + 16 * i + 8 * h + lane / 4, k);
    FOR(j, ACROSS) FOR(h, PTX ? 1 : 2)
        got.b[j][h] = element(b, K, N, k, left + 8 * j + (PTX ? lane / 4 : lane % 4 * 2 + h));
    return got;
}

INLINE double4 multiply_add(double2 a, double2 b, double4 sum)
{
#if PTX
    double x = sum.x, y = sum.y, z = sum.z, w = sum.w;
    asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 "
                 "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+d"(x), "+d"(y), "+d"(z), "+d"(w) : "d"(a.x), "d"(a.y), "d"(b.x));
    return (double4)(x, y, z, w);
#else
    return sum + a.xxyy * b.xyxy;
#endif
}

__kernel GROUP_OF(WARP * WARPS * SLICES) void matmul(const __global double2 *restrict a,
                                                     const __global double2 *restrict b,
                                                     __global double2 *restrict c)
{
    const uint lane = get_local_id(0) % WARP, warp = get_local_id(0) / WARP % WARPS;
    const uint slice = get_local_id(0) / (WARP * WARPS), batch = get_group_id(2);
    const uint top = get_group_id(0) * WARP_M, left = (get_group_id(1) * WARPS + warp) * WARP_N;
    a += batch * M * K;
    b += batch * K * N;
    c += batch * M * N;

    Fragment sum[DOWN][ACROSS];
    FOR(i, DOWN) FOR(j, ACROSS) sum[i][j].re = sum[i][j].im = 0;
    Operands next = fetch(a, b, top, left, slice * STEP, lane);
#pragma unroll UNROLL
    for (uint k = 0; k < K; k += STEP * SLICES) {
        const Operands now = next;
        if (k + STEP * SLICES < K)
            next = fetch(a, b, top, left, k + (SLICES + slice) * STEP, lane);
        // Real parts of A first, then imaginary ones: no product waits for the one before it.
        FOR(part, 2) FOR(i, DOWN) FOR(j, ACROSS) {
            const double4 x = (double4)(now.a[i][0], now.a[i][1]);
            const double4 y = (double4)(now.b[j][0], now.b[j][PTX ? 0 : 1]);
            sum[i][j].re = multiply_add(part ? x.odd : x.even, part ? -y.odd : y.even, sum[i][j].re);
            sum[i][j].im = multiply_add(part ? x.odd : x.even, part ? y.even : y.odd, sum[i][j].im);
        }
    }

    // The teams take turns to collect a row of fragments from the others, and to store it.
    __local double2 room[SLICES > 1 ? SLICES - 1 : 1][ACROSS][4][WARPS * WARP];
    const uint member = warp * WARP + lane;
    FOR(i, DOWN) {
        const uint turn = (slice + SLICES - i % SLICES) % SLICES;
        double2 value[ACROSS][4];
        FOR(j, ACROSS) {
            const double4 re = sum[i][j].re, im = sum[i][j].im;
            value[j][0] = (double2)(re.x, im.x);
            value[j][1] = (double2)(re.y, im.y);
            value[j][2] = (double2)(re.z, im.z);
            value[j][3] = (double2)(re.w, im.w);
        }
        if (SLICES > 1) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (turn)
                FOR(j, ACROSS) FOR(e, 4) room[turn - 1][j][e][member] = value[j][e];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (!turn)
            FOR(j, ACROSS) FOR(e, 4) {
                FOR(other, SLICES - 1) value[j][e] += room[other][j][e][member];
                const uint row = top + 16 * i + e / 2 * 8 + lane / 4;
                const uint column = left + 8 * j + lane % 4 * 2 + e % 2;
                if (WHOLE_TILES || (row < M && column < N))
                    c[row * N + column] = value[j][e];
            }
    }
}

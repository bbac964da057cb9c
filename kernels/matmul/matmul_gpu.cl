// C = A B in f32 on a GPU, for row-major M x K by K x N. Plain FMA: no reduced precision.
//
// A work-group computes a TILE_M x TILE_N tile of C, TILE_K deep at a time. While it multiplies
// one pair of tiles from local memory, the next pair is on its way through registers into a
// second buffer, so a step needs one barrier. A work-item holds ITEM_M x ITEM_N of C as 4 x 4
// patches spread over the tile, so that neighbours read neighbouring float4s.
//
// Small matrices have too few outputs to fill a GPU with large register blocks. So SLICES teams
// in the work-group each take a part of every TILE_K, and add their sums at the end.
#include "../common.h"

#define ITEMS_M (TILE_M / ITEM_M)
#define ITEMS_N (TILE_N / ITEM_N)
#define TEAM (ITEMS_M * ITEMS_N)
#define ITEMS (TEAM * SLICES)
#define SLICE_K (TILE_K / SLICES)

// Sizes in float4s. A's tile is stored transposed, its rows padded against bank conflicts.
#define A_PITCH (TILE_M / 4 + 1)
#define B_PITCH (TILE_N / 4)
#define BUFFER (TILE_K * (A_PITCH + B_PITCH))
#define SUMS (SLICES > 1 ? 2 * ITEMS * ITEM_N / 4 : 0)
#define A_QUADS (TILE_M * TILE_K / 4)
#define B_QUADS (TILE_N * TILE_K / 4)
#define OWN(quads) (((quads) + ITEMS - 1) / ITEMS)
#define FOR_OWN(quads) \
    _Pragma("unroll") for (uint i = 0, q = item; i < OWN(quads); i++, q += ITEMS) \
        if ((quads) % ITEMS == 0 || q < (quads))

#define WHOLE_TILES (M % TILE_M == 0 && N % TILE_N == 0 && K % TILE_K == 0)

// Four neighbours in a row of a matrix; zeros beyond its edges.
INLINE float4 load4(const __global float *matrix, uint rows, uint columns, uint row, uint column)
{
    const __global float *from = matrix + row * columns + column;
    if (!WHOLE_TILES && (row >= rows || column >= columns))
        return 0;
    if (columns % 4 == 0)
        return *(const __global float4 *)from;
    return (float4)(from[0], column + 1 < columns ? from[1] : 0,
                    column + 2 < columns ? from[2] : 0, column + 3 < columns ? from[3] : 0);
}

INLINE void store4(__global float *c, uint row, uint column, float4 value)
{
    __global float *to = c + row * N + column;
    if (!WHOLE_TILES && (row >= M || column >= N))
        return;
    if (N % 4 == 0) {
        *(__global float4 *)to = value;
        return;
    }
    const float parts[] = {value.x, value.y, value.z, value.w};
    FOR(i, 4) if (column + i < N) to[i] = parts[i];
}

// Which row of A's tile, and which depth, a float4 belongs to. A pair fills a 32-byte sector.
INLINE uint a_row(uint quad) { return quad / 2 % TILE_M; }
INLINE uint a_depth(uint quad) { return quad / (2 * TILE_M) * 8 + quad % 2 * 4; }

__kernel GROUP_OF(ITEMS) void matmul(const __global float *restrict a,
                                     const __global float *restrict b, __global float *restrict c)
{
    __local float4 room[2 * BUFFER > SUMS ? 2 * BUFFER : SUMS];
    const uint item = get_local_id(0), slice = item / TEAM, member = item % TEAM;
    // A warp covers 4 x 8 work-items, the shape that reads the fewest distinct float4s.
    const uint x = member % 8 + member / (8 * ITEMS_M) * 8, y = member / 8 % ITEMS_M;
    const uint left = get_group_id(1) * TILE_N, top = get_group_id(0) * TILE_M;

    float4 sum[ITEM_M][ITEM_N / 4], next_a[OWN(A_QUADS)], next_b[OWN(B_QUADS)];
    FOR(i, ITEM_M) FOR(j, ITEM_N / 4) sum[i][j] = 0;

#define FETCH_TILES(k) \
    FOR_OWN(A_QUADS) next_a[i] = load4(a, M, K, top + a_row(q), (k) + a_depth(q)); \
    FOR_OWN(B_QUADS) next_b[i] = load4(b, K, N, (k) + q / B_PITCH, left + q % B_PITCH * 4)

    FETCH_TILES(0);
#pragma unroll 1
    for (uint k = 0; k < K; k += TILE_K) {
        __local float4 *tile_a = room + k / TILE_K % 2 * BUFFER;
        __local float4 *tile_b = tile_a + TILE_K * A_PITCH;
        FOR_OWN(A_QUADS) {
            __local float *to = (__local float *)(tile_a + a_depth(q) * A_PITCH) + a_row(q);
            to[0] = next_a[i].x;
            to[4 * A_PITCH] = next_a[i].y;
            to[8 * A_PITCH] = next_a[i].z;
            to[12 * A_PITCH] = next_a[i].w;
        }
        FOR_OWN(B_QUADS) tile_b[q] = next_b[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (k + TILE_K < K) {
            FETCH_TILES(k + TILE_K);
        }
        tile_a += slice * SLICE_K * A_PITCH + y;
        tile_b += slice * SLICE_K * B_PITCH + x;
        FOR(depth, SLICE_K) FOR(i, ITEM_M / 4) FOR(j, ITEM_N / 4) {
            const float4 down = tile_a[depth * A_PITCH + i * ITEMS_M];
            const float4 across = tile_b[depth * B_PITCH + j * ITEMS_N];
            sum[4 * i][j] += down.x * across;
            sum[4 * i + 1][j] += down.y * across;
            sum[4 * i + 2][j] += down.z * across;
            sum[4 * i + 3][j] += down.w * across;
        }
    }

    // Two of each work-item's rows at a time, which is what fits in local memory.
#pragma unroll
    for (uint pair = 0; pair < ITEM_M; pair += 2) {
        const uint first = top + pair / 4 * 4 * ITEMS_M + pair % 4;
#if SLICES == 1
        FOR(i, ITEM_N / 2)
            store4(c, first + 4 * y + i % 2, left + 4 * (i / 2 * ITEMS_N + x),
                   sum[pair + i % 2][i / 2]);
#else
        barrier(CLK_LOCAL_MEM_FENCE);
        FOR(i, ITEM_N / 2)
            room[(2 * (slice * ITEMS_M + y) + i % 2) * B_PITCH + i / 2 * ITEMS_N + x] =
                sum[pair + i % 2][i / 2];
        barrier(CLK_LOCAL_MEM_FENCE);
        FOR_OWN(SUMS / SLICES) {
            float4 total = room[q];
            FOR(other, SLICES - 1) total += room[(other + 1) * (SUMS / SLICES) + q];
            const uint row = q / B_PITCH;
            store4(c, first + row / 2 * 4 + row % 2, left + q % B_PITCH * 4, total);
        }
#endif
    }
}

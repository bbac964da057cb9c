// One red-black Gauss-Seidel sweep of Laplace's equation, in place.
//
// A cell's four neighbours all have the other colour, so one colour can be updated at once with no
// race. A work-item takes one inner cell of that colour: the range is (columns / 2, rows - 2).
__kernel void relax(__global float *grid, int columns, int colour)
{
    const int row = get_global_id(1) + 1;
    const int column = 2 * get_global_id(0) + 1 + ((row + 1 + colour) & 1);
    if (column >= columns - 1)
        return;
    __global float *cell = grid + row * columns + column;
    *cell = 0.25f * (cell[-columns] + cell[columns] + cell[-1] + cell[1]);
}

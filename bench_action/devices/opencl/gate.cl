// Keeps one thread busy for `steps` dependent multiply-adds, and touches no memory: the branch is
// never taken, but the compiler cannot know that.
__kernel void spin(__global float *never, uint steps)
{
    float x = steps;
    for (uint i = 0; i < steps; i++)
        x = fma(x, 0.5f, 1.0f);
    if (x < 0)
        *never = x;
}

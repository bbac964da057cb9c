// out[i] = op(x[i], y[i]) for `count` vectors of any dtype; see element.h. Unary ops ignore y.
#include "element.h"

#ifdef GROUP
// For GPUs: each work-item moves 16 bytes of each array, so a warp covers whole cache lines.
#define ELEMENTWISE(name, statement)                                                       \
    __kernel GROUP_OF(GROUP)                                                               \
    void name(const __global packed *restrict x, const __global packed *restrict y,        \
              uint count, __global packed *restrict out)                                   \
    {                                                                                      \
        const uint i = get_global_id(0);                                                   \
        if (i < count)                                                                     \
            statement;                                                                     \
    }
#else
// For CPUs: each core streams through one range, asking for memory a little ahead of its use.
#define AHEAD (2048 / sizeof(packed))
#define ELEMENTWISE(name, statement)                                                       \
    __kernel GROUP_OF(1)                                                                   \
    void name(const __global packed *restrict x, const __global packed *restrict y,        \
              uint count, __global packed *restrict out)                                   \
    {                                                                                      \
        for (size_t i = share_begin(count), end = share_end(count); i < end; i++) {        \
            FETCH(x + i + AHEAD);                                                          \
            FETCH(y + i + AHEAD);                                                          \
            FETCH(out + i + AHEAD);                                                        \
            statement;                                                                     \
        }                                                                                  \
    }
#endif

ELEMENTWISE(op_copy, out[i] = x[i])
ELEMENTWISE(op_add, store(out + i, load(x + i) + load(y + i)))
ELEMENTWISE(op_multiply, store(out + i, load(x + i) * load(y + i)))

#if DTYPE != INTEGER
#include "functions.h"

ELEMENTWISE(op_divide, store(out + i, load(x + i) / load(y + i)))
ELEMENTWISE(op_sqrt, store(out + i, sqrt(load(x + i))))
ELEMENTWISE(op_exp, store(out + i, exponential(load(x + i))))
ELEMENTWISE(op_log, store(out + i, logarithm(load(x + i))))
ELEMENTWISE(op_pow, store(out + i, power(load(x + i), load(y + i))))
#endif

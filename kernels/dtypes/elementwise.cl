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
// For CPUs: each core streams through its pieces, a cache line of LINE vectors at a time.
#include "pieces.h"
#define ELEMENTWISE(name, statement)                                                       \
    __kernel GROUP_OF(1)                                                                   \
    void name(const __global packed *restrict x, const __global packed *restrict y,        \
              uint count, __global packed *restrict out, __global uint *tickets)           \
    {                                                                                      \
        EACH_TAKEN(size_t, line, count / LINE) {                                           \
            fetch_ahead(x + line * LINE);                                                  \
            if (OPERANDS > 1)                                                              \
                fetch_ahead(y + line * LINE);                                              \
            if (!BYPASS)                                                                   \
                fetch_ahead(out + line * LINE);                                            \
            FOR(within, LINE) {                                                            \
                const size_t i = line * LINE + within;                                     \
                statement;                                                                 \
            }                                                                              \
        }                                                                                  \
    }
#endif

ELEMENTWISE(op_copy, put(out + i, x[i]))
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

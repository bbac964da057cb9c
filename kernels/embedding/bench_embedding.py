"""Looking rows up in an embedding table."""

from bench_action import Bench, Case, benchmark

from ..common import cpu_tasks, group_size, require_32_bit, round_up


@benchmark(
    id="embedding_32k", group="embedding", tags="ci", severity="warning", threshold=20, samples=20
)
def embedding(b: Bench, vocabulary: int = 32_000, width: int = 128, rows: int = 512) -> Case:
    require_32_bit(b, max(vocabulary, rows) * width)
    table, ids = b.random((vocabulary, width)), b.random(rows, "u32", high=vocabulary)
    out = b.output((rows, width))
    if b.device.is_gpu:
        vector, vectors = ("float", width) if width % 4 else ("float4", width // 4)
        group = group_size(b, 128)
        items = round_up(rows * vectors, group)
        k = b.opencl("embedding.cl", {"GROUP": group, "VECTOR": vector, "WIDTH": vectors})
    else:
        group, items = 1, cpu_tasks(b, out.nbytes)
        k = b.opencl("embedding.cl", {"WIDTH": width})
    return Case(
        run=lambda: k.gather[items, group](table, ids, rows, out),
        output=out,
        reference=lambda: table.host[ids.host],
        atol=0,
        bytes=2 * out.nbytes + ids.nbytes,
    )

import ops
import torch

from bench_action import Case, benchmark

WAYS = ["untouched", "spilling", "copying", "waiting", "hoarding", "dawdling", "striding"]


@benchmark(id="{way}", needs="cuda", vary=False, sweep={"way": WAYS})
@benchmark(id="graph", needs="cuda", vary=False, params={"way": "copying", "is_replayed": True})
def centre(b, way, is_replayed=False):
    x, out = b.torch(b.random((256, 16384))), b.torch(b.output((256, 16384)))

    def run():
        getattr(ops, way)(x, out)

    if is_replayed:
        run()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            run()
    return Case(
        run=graph.replay if is_replayed else run,
        output=out,
        reference=lambda: x - x.mean(1, keepdim=True),
    )


@benchmark(needs="cuda", vary=False)
def constant(b):
    x, out, kernel = b.random(1 << 20), b.output(1 << 20), ops.settling()
    arguments = b.cupy(x), b.cupy(out)
    return Case(
        run=lambda: kernel((4096,), (256,), arguments), output=out, reference=lambda: x.host
    )


@benchmark(needs="cuda", vary=False)
def other_values(b):
    x = torch.full((1 << 20,), 1.0 + ops.CHANGED, device="cuda")
    return Case(run=x.exp, reference=lambda: x.double().exp())

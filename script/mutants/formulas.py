"""Wrong edits and innocent rewrites of array code. The labels are model-labelled.

Each entry has a formula, a wrong edit of it and a rewrite. `x` and `y` are float32 matrices of one
shape, `w` is a row and `s` is 1.0.
"""

_E = "(e := np.exp(x - x.max(-1, keepdims=True)))"
_MEAN = "x.mean(-1, keepdims=True)"
NUMPY = {
    "softmax": (
        f"{_E} / e.sum(-1, keepdims=True)",
        "np.exp(x) / np.exp(x).sum(-1, keepdims=True)",
        f"{_E} * (1 / e[:, ::-1].sum(-1, keepdims=True))",
    ),
    "variance": (
        "x.var(-1)",
        "(x * x).mean(-1) - x.mean(-1) ** 2",
        f"np.einsum('ij,ij->i', x - {_MEAN}, x - {_MEAN}) / x.shape[1]",
    ),
    "product": ("x @ y.T", "y @ x.T", "np.einsum('ik,jk->ij', x, y)"),
    "row_sum": ("x.sum(-1)", "x[:, : x.shape[1] // 8 * 8].sum(-1)", "x @ np.ones_like(w)"),
    "row_max": ("x.max(-1)", "x.max(-1, initial=0)", "-(-x).min(-1)"),
    "softplus": (
        "np.logaddexp(0, x)",
        "np.log1p(np.exp(x))",
        "np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))",
    ),
    "scaled": ("x / s + y", "x * s + y", "y + x / x.dtype.type(s)"),
    "relu": ("np.maximum(x, 0)", "abs(x)", "x.clip(0)"),
    "scan": ("x.cumsum(-1)", "x.cumsum(0)", "np.add.accumulate(x, -1)"),
    "median": ("np.median(x, -1)", "np.sort(x)[:, x.shape[1] // 2]", "np.median(x[:, ::-1], -1)"),
    "norm": (
        "x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-6)",
        "x / np.linalg.norm(x, axis=-1, keepdims=True)",
        "x / np.sqrt((x * x).sum(-1, keepdims=True)).clip(1e-6)",
    ),
    "flat": ("x.ravel() * 2", "x.ravel('K') * 2", "(x + x).reshape(-1)"),
    "tanh": ("np.tanh(x)", "np.tanh(x.astype('f2')).astype('f4')", "-np.tanh(-x)"),
    "argmin": (
        "x.argmin(-1)",
        "abs(x).argmin(-1)",
        "x.shape[1] - 1 - x[:, ::-1].argmin(-1)",
    ),
    "expm1": ("np.expm1(x)", "np.exp(x) - 1", "np.expm1(x.astype('f8')).astype(x.dtype)"),
    "blend": ("x * w + y * (1 - w)", "x * w + y", "y + w * x - w * y"),
    "floor": ("np.floor(x * 8)", "np.trunc(x * 8)", "-np.ceil(x * -8)"),
    "distance": (
        "abs(x - y).sum(-1)",
        "abs((x - y).sum(-1))",
        "(np.maximum(x, y) - np.minimum(x, y)).sum(-1)",
    ),
    "total": ("x.sum()", "x[:4096].sum(dtype='f2')", "x.sum(0).sum()"),
    "rotate": ("np.roll(x, 1, -1)", "np.roll(x, 1)", "np.hstack([x[:, -1:], x[:, :-1]])"),
}

_RMS = "torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)"
TORCH = {
    "log_softmax": (
        "x.log_softmax(-1)",
        "x.softmax(-1).log()",
        "x - x.logsumexp(-1, keepdim=True)",
    ),
    "rms_norm": (
        f"x * {_RMS} * w",
        "x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True)) * w",
        "F.rms_norm(x, x.shape[-1:], w, 1e-6)",
    ),
    "layer_norm": (
        "F.layer_norm(x, x.shape[-1:], w)",
        "(x - x.mean(-1, True)) / (x.var(-1, keepdim=True) + 1e-5).sqrt() * w",
        "(x - x.mean(-1, True)) / (x.var(-1, False, True) + 1e-5).sqrt() * w",
    ),
    "gelu": ("F.gelu(x)", "F.gelu(x, approximate='tanh')", "x * torch.erfc(-x / 2**0.5) / 2"),
    "silu": ("x * x.sigmoid()", "x * x.exp() / (1 + x.exp())", "F.silu(x)"),
    "gate": ("F.silu(x) * y", "F.silu(y) * x", "y * x * x.sigmoid()"),
    "linear": ("x @ y.T", "(x.half().float() @ y.T)", "F.linear(x, y)"),
    "squared": ("(x - y).pow(2).mean()", "(x - y).pow(2).sum() / 8192", "F.mse_loss(x, y)"),
    "tempered": ("(x / s).softmax(-1)", "(x * s).softmax(-1)", "F.softmin(-x / s, -1)"),
    "clipped": ("x.clamp(-1, 1)", "x.clamp(max=1)", "F.hardtanh(x)"),
    "pooled": (
        "F.max_pool1d(x[None], 2, ceil_mode=True)[0]",
        "F.max_pool1d(F.pad(x, (0, x.shape[1] % 2))[None], 2)[0]",
        "F.max_pool1d(x[:, None], 2, ceil_mode=True)[:, 0]",
    ),
    "viewed": ("x.reshape(-1) * 2", "x.view(-1) * 2", "(x + x).flatten()"),
    "leaky": ("F.leaky_relu(x, 0.1)", "F.leaky_relu(x)", "torch.where(x > 0, x, 0.1 * x)"),
    "added": ("x + y", "x.add_(y)", "torch.add(y, x)"),
    "cosine": (
        "F.cosine_similarity(x, y)",
        "(x * y).sum(1) / x.norm(dim=1) / y.norm(dim=1)",
        "F.cosine_similarity(y, x)",
    ),
    "scanned": ("x.cumsum(-1)", "x.cumsum(-1) - x", "x.T.cumsum(0).T"),
}

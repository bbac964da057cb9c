# bench-action with Debian's PoCL for the CPU and Oclgrind, ready to be given a GPU (docs/how-to/runners.md).
# The action's `image` input arrives as BASE: any image that has, or can apt-get, Python 3.11+.
ARG BASE=docker.io/library/debian:bookworm-slim
FROM ${BASE}
USER root

# Triton and torch.compile build C and C++ against Python's headers while they run.
# A base whose distribution lacks Oclgrind does without.
# PACKAGES is what a GPU's runtime needs besides, such as intel-opencl-icd.
ARG PACKAGES=""
RUN if command -v apt-get >/dev/null; then \
      apt-get update && \
      DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates g++ git git-lfs pocl-opencl-icd python3-dev python3-venv strace valgrind \
        $(apt-cache show oclgrind >/dev/null 2>&1 && echo oclgrind) ${PACKAGES} && \
      rm -rf /var/lib/apt/lists/*; \
    fi

# These libraries are mounted when a container starts; the loader skips those that are absent.
RUN mkdir -p /etc/OpenCL/vendors && cd /etc/OpenCL/vendors && \
    { grep -qs nvidia ./*.icd || echo libnvidia-opencl.so.1 > nvidia.icd; } && \
    { grep -qs amdocl ./*.icd || echo /opt/rocm/lib/libamdocl64.so > amdocl64.icd; }
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

# Benchmarks can import the base image's own packages; the locked ones come first.
# Its constraints, which NVIDIA's images set, are for its own packages and would refuse the lock.
# The runner's user cannot write bytecode here, so what will be imported is compiled now.
COPY requirements/action.txt /tmp/requirements.txt
RUN python3 -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11+ is needed")' && \
    python3 -m venv /opt/bench-action && \
    PIP_CONSTRAINT=/dev/null /opt/bench-action/bin/pip install --no-cache-dir --no-compile \
      --require-hashes -r /tmp/requirements.txt && \
    python3 -m compileall -qq -j0 -x '/(tests|scipy|pip|setuptools)/' /opt/bench-action/lib && \
    /opt/bench-action/bin/python -c 'import scipy.stats' && \
    python3 -c 'import site; [print(f"import site; site.addsitedir({s!r})") for s in site.getsitepackages()]' \
      > "$(echo /opt/bench-action/lib/python3*/site-packages)/base-image.pth"
ENV PATH=/opt/bench-action/bin:${PATH}

COPY pyproject.toml README.md LICENSE /tmp/source/
COPY bench_action /tmp/source/bench_action
COPY kernels /tmp/source/kernels
RUN PIP_CONSTRAINT=/dev/null pip install --no-cache-dir --no-deps --no-build-isolation /tmp/source && \
    rm -rf /tmp/source

# PoCL offers no device to a user who cannot write its cache, and `--user` brings no home.
ENV HOME=/tmp

LABEL org.opencontainers.image.title=bench-action
ENTRYPOINT ["bench-action"]
CMD ["--help"]

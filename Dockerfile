# blackwell-cts with its kernels compiled, for x86-64 or Arm. See docs/deploy.md.

# Any base with glibc, Python 3.11 or later and its venv module will do. The driver comes from the host.
ARG BASE=python:3.12-slim
FROM ${BASE}

ENV PATH=/opt/blackwell-cts/bin:$PATH \
    BLACKWELL_CTS_CACHE=/var/cache/blackwell-cts \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

COPY . /usr/src/blackwell-cts
# Nothing can write bytecode on a read-only root, and the base may have none for the standard library.
# Bytecode that is checked by hash stays valid when a builder or a converter changes the files' times.
RUN python3 -m venv /opt/blackwell-cts \
    && pip install --no-cache-dir --no-compile /usr/src/blackwell-cts \
    && python -m compileall -q -f -j0 --invalidation-mode checked-hash -x '/tests?/' \
        /opt/blackwell-cts "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"

# The GPUs that start warm. Any other compiles its kernels in each run.
ARG TARGETS=sm_100a
RUN blackwell-cts precompile --target "${TARGETS}"

# A number, so that Kubernetes can check runAsNonRoot. A run writes only to /tmp.
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["blackwell-cts"]

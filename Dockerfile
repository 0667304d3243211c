# Any image with Python 3.11 to 3.14 and its venv module.
ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /src
RUN python3 -m venv /opt/build && python3 -m venv --without-pip /opt/pdbctl
# The only download, checked against the lock file. The steps after it use no index.
COPY requirements.lock .
RUN /opt/build/bin/pip download --no-cache-dir --require-hashes --only-binary :all: \
    --requirement requirements.lock --dest /wheels
COPY pyproject.toml README.md ./
COPY pdbctl pdbctl
RUN /opt/build/bin/pip wheel --no-index --find-links /wheels --no-deps --wheel-dir /wheels . \
    && /opt/build/bin/pip --python /opt/pdbctl/bin/python install --no-compile --no-index \
    --find-links /wheels pdbctl

FROM ${BASE_IMAGE}
COPY --from=build /opt/pdbctl /opt/pdbctl
# No docstrings, and no column numbers for tracebacks: the Kubernetes client has megabytes of both.
ENV PATH=/opt/pdbctl/bin:$PATH PYTHONOPTIMIZE=2 PYTHONNODEBUGRANGES=1
# The official images ship the standard library uncompiled, and a read-only root can't cache it.
RUN python3 -m compileall -q -f /opt/pdbctl/lib \
    && python3 -m compileall -q -f -x '/(tests?|lib2to3|site-packages)/' \
    "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
# The user has no passwd entry, and the Kubernetes client cannot be imported without a home.
ENV HOME=/
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["pdbctl"]
CMD ["run"]

# One image for both the gateway and the sandbox. docs/deployment.md lists what a rebuild depends on.
ARG BASE_IMAGE=debian:trixie-20261020-slim@sha256:62bd423aeee912639ca8ee681c2b762cb3e25137e0a92b20be455898a9f034ad

FROM ${BASE_IMAGE} AS system
ARG DEBIAN_PINS=exact
COPY images/debian.in images/debian-*.lock images/build/run-apt images/build/install-debian images/build/export /build/
RUN --mount=type=secret,id=ca /build/install-debian && /build/export system /

FROM system AS conda
COPY .python-version images/conda-*.lock requirements/bootstrap.txt images/build/install-conda appliance/host/conda.py /build/
RUN --mount=type=secret,id=ca --mount=type=secret,id=pip /build/install-conda

FROM system AS libraries
COPY --from=conda /opt/conda /opt/conda
COPY requirements/runtime.txt requirements/build.txt images/build/install-python /build/
RUN --mount=type=secret,id=ca --mount=type=secret,id=pip /build/install-python && /build/export libraries/opt /opt

FROM libraries AS application
COPY pyproject.toml README.md /build/source/
COPY appliance /build/source/appliance
COPY proxy_addons /build/source/proxy_addons
COPY policies /build/source/policies
COPY images/conda-*.lock images/build/install-fumehood images/build/sbom.py /build/
RUN /build/install-fumehood && /build/export application /build/application

# Each layer is a directory tree with fixed mtimes, so the build is reproducible.
FROM scratch
COPY --from=system /build/exported/system /
COPY --from=libraries /build/exported/libraries /
COPY --from=application /build/exported/application /
LABEL org.opencontainers.image.title=fumehood
ENV PATH=/opt/fumehood/bin:/usr/bin:/bin LANG=C.UTF-8 HOME=/tmp FUMEHOOD_STATE_DIR=/var/lib/fumehood
USER 10001:10001
EXPOSE 8470 8471
HEALTHCHECK --interval=10s --timeout=8s --start-period=30s CMD ["fumehood-healthcheck"]
CMD ["fumehood", "serve", "--host", "0.0.0.0", "--operator-host", "0.0.0.0"]

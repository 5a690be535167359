# syntax=docker/dockerfile:1
# docker build --build-arg CURIO_VERSION=<your cluster's tag> -t <image> operator/worker
ARG CUDA_VERSION=13.1.0
ARG GO_VERSION=1.26
ARG RUST_VERSION=1.86.0

FROM golang:${GO_VERSION} AS go
FROM rust:${RUST_VERSION} AS rust

FROM nvidia/cuda:${CUDA_VERSION}-devel-ubuntu24.04 AS build
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      build-essential ca-certificates clang curl git hwloc jq libarchive-dev libconfig++-dev \
      libgmp-dev libhwloc-dev libprotobuf-dev ocl-icd-opencl-dev pkg-config protobuf-compiler \
      python3 python3-venv wget xxd
COPY --from=go /usr/local/go /usr/local/go
COPY --from=rust /usr/local/cargo /usr/local/cargo
COPY --from=rust /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup \
    PATH=/usr/local/go/bin:/usr/local/cargo/bin:$PATH

# No default: a worker applies its own migrations to your database.
ARG CURIO_VERSION
RUN git clone --depth 1 --recurse-submodules --shallow-submodules \
      --branch "${CURIO_VERSION:?set it to the tag that your cluster runs}" \
      https://github.com/filecoin-project/curio.git /src
WORKDIR /src
RUN make curio cuzk
RUN cd extern/cuzk && cargo build --release --bin cuzk-bench

FROM nvidia/cuda:${CUDA_VERSION}-runtime-ubuntu24.04
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      aria2 ca-certificates curl libarchive13t64 libconfig++9v5 libgmp10 libgomp1 libhwloc15 \
      ocl-icd-libopencl1 openssh-client procps \
    && rm -rf /var/lib/apt/lists/*
# Files that are allocated in advance would show as downloaded.
RUN mkdir -p /root/.config/aria2 && echo file-allocation=none >/root/.config/aria2/aria2.conf

ARG BENCHMARK_INPUT=https://pub-08ae819c828244bdbe5f615fd8c5e144.r2.dev/c1.json
ADD ${BENCHMARK_INPUT} /opt/provingfleet/c1.json
COPY --from=build /src/curio /src/cuzk /src/extern/cuzk/target/release/cuzk-bench /usr/local/bin/
COPY lib /opt/provingfleet/lib
COPY --chmod=755 provingfleet-worker /opt/provingfleet/
# vast.ai adds sshd, drops any ENTRYPOINT, and runs `provingfleet-worker start`.
RUN ln -s /opt/provingfleet/provingfleet-worker /usr/local/bin/

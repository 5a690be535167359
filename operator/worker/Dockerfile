# syntax=docker/dockerfile:1
# docs/getting-started/worker-image.md says how to build this image, and what your programs must be.
ARG CUDA_VERSION=12.8.1
# These two are accepted and have no effect, because nothing is compiled here.
ARG GO_VERSION
ARG RUST_VERSION

# `--build-context programs=DIR` replaces this empty stage. Without the stage, Docker would look
# for a public image of that name.
FROM scratch AS programs

# The host brings libcuda.so.1, so a build has none. The self-check borrows the toolkit's stub,
# which must stay out of the image: there it could hide the host's driver.
FROM nvidia/cuda:${CUDA_VERSION}-devel-ubuntu24.04 AS toolkit
RUN install -D /usr/local/cuda/lib64/stubs/libcuda.so /stubs/libcuda.so.1

FROM nvidia/cuda:${CUDA_VERSION}-runtime-ubuntu24.04
RUN --mount=source=image,target=/mnt/image bash /mnt/image/install-system.sh

ARG BENCHMARK_INPUT=https://pub-08ae819c828244bdbe5f615fd8c5e144.r2.dev/c1.json
ADD ${BENCHMARK_INPUT} /opt/provingfleet/c1.json

# The version has no default, because a worker applies its own migrations to your database. An image
# with no curio, for mode Cuzk, needs neither argument.
ARG CURIO_VERSION
ARG CURIO_NETWORK

# vast.ai drops any ENTRYPOINT, starts sshd, and runs `provingfleet-worker start`.
RUN --mount=target=/mnt/worker --mount=from=programs,target=/mnt/programs \
    bash /mnt/worker/image/install-programs.sh /mnt/programs

RUN --mount=source=image,target=/mnt/image --mount=from=toolkit,source=/stubs,target=/mnt/stubs \
    bash /mnt/image/self-check.sh /mnt/stubs

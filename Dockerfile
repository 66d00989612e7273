# The runtime image needs only glibc, at least as new as the build image's, and libgcc.
ARG BUILD_IMAGE=docker.io/library/rust:1.95-slim-bookworm
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian12:nonroot

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
# The binary picks its vector instructions when it starts, so one image suits every CPU.
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin terrain \
    && install --strip target/release/terrain /terrain

FROM ${RUNTIME_IMAGE}
COPY --from=build /terrain /usr/local/bin/terrain
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV TERRAIN_LISTEN=0.0.0.0:50051
EXPOSE 50051
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["/usr/local/bin/terrain", "health"]
ENTRYPOINT ["/usr/local/bin/terrain"]
CMD ["serve"]

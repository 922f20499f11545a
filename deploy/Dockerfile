# From the root of the repository: docker build --file deploy/Dockerfile --tag corbel .
# With --build-context binaries=DIR, the image takes DIR/ARCH/corbel and nothing is compiled.

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --profile dist --locked && cp target/dist/corbel /corbel

FROM scratch AS binaries
ARG TARGETARCH
COPY --from=build /corbel /$TARGETARCH/corbel

# The C library and root certificates, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
ARG TARGETARCH
LABEL org.opencontainers.image.title=Corbel org.opencontainers.image.licenses=Apache-2.0
COPY --from=binaries --chmod=0555 /$TARGETARCH/corbel /usr/local/bin/corbel
# By number, so that the kubelet can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/corbel"]
CMD ["run"]

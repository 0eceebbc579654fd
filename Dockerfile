FROM golang:1.25-bookworm AS ytt
RUN CGO_ENABLED=0 go install -ldflags='-s -w -X carvel.dev/ytt/pkg/version.Version=0.52.0' carvel.dev/ytt/cmd/ytt@v0.52.0

FROM rust:1.95-bookworm AS platen
ARG PROFILE=dist
WORKDIR /source
COPY . .
RUN cargo build --locked --profile "$PROFILE" && cp "target/$PROFILE/platen" /platen \
 && mkdir /base && mkdir -m 1777 /base/tmp \
 && cp --parents --dereference /etc/ssl/certs/ca-certificates.crt $(ldd /platen | grep -o '/[^ ]*') /base

# Two programs, their libraries and the certificate authorities: no shell, and no package manager.
FROM scratch
COPY --from=platen /base /
ENV PATH=/usr/local/bin
COPY --from=ytt /go/bin/ytt /usr/local/bin/ytt
COPY --from=platen /platen /usr/local/bin/platen
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/platen"]
CMD ["run"]

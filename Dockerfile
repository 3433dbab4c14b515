# A replica's image. See docs/kserve.md, which also says what of this has been run.
#   docker build --tag slipway:0.1.0 .
# For --engine llama-server, give a BASE that has llama-server, and its path as LLAMA_SERVER.
ARG BASE=debian:bookworm-slim

FROM debian:bookworm-slim AS build
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl
WORKDIR /opt/slipway
COPY . .
RUN ./dev install /image

FROM ${BASE}
ARG LLAMA_SERVER=
COPY --from=build /image/ /usr/local/
RUN install -d -o 65532 -g 65532 /var/lib/slipway
ENV SLIPWAY_HOME=/var/lib/slipway SLIPWAY_LLAMA_SERVER=${LLAMA_SERVER}
USER 65532:65532
RUN slipway --version
EXPOSE 8080
ENTRYPOINT ["slipway"]
CMD ["--help"]

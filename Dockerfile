# A replica's image. See docs/kserve.md, which also says what of this has been run.
#   docker build --tag slipway:0.1.0 .
# For --engine llama-server, give a BASE that has llama-server, and its path as LLAMA_SERVER.
ARG BASE=debian:bookworm-slim

FROM debian:bookworm-slim AS build
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl
WORKDIR /opt/slipway
COPY . .
RUN ./dev build
# The program finds its libraries by this path, so they keep it. The compilers and headers stay behind.
RUN mkdir /image && ldd build/slipway | awk '$3 ~ "^/opt/slipway/" {print $3}' | xargs cp --parents --dereference -t /image \
  && cp --parents --dereference -t /image /opt/slipway/.envs/cpp/ssl/cacert.pem \
  && install -D build/slipway /image/usr/local/bin/slipway

FROM ${BASE}
ARG LLAMA_SERVER=
COPY --from=build /image/opt/ /opt/
COPY --from=build /image/usr/local/bin/slipway /usr/local/bin/
RUN install -d -o 65532 -g 65532 /var/lib/slipway && slipway --version
ENV SLIPWAY_HOME=/var/lib/slipway SLIPWAY_LLAMA_SERVER=${LLAMA_SERVER}
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["slipway"]
CMD ["--help"]

# From the top of the project: docker build -f docker/Dockerfile -t troupe .
ARG BASE=debian:12-slim

FROM $BASE AS build
WORKDIR /src
# The packages come first, in a layer that outlasts changes to the source.
COPY run ./
RUN ./run prepare
COPY . .
RUN ./run programs /programs

FROM $BASE
RUN apt-get update \
 && apt-get install -y --no-install-recommends libcaf-core0.17 libcaf-io0.17 libfmt9 \
      libpq5 libsqlite3-0 libssl3 libxxhash0 \
 && apt-get clean && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 7101 --user-group --home-dir /var/lib/troupe troupe \
 && install -d -o troupe -g troupe /var/lib/troupe /run/troupe
COPY --from=build /programs/ /usr/local/bin/
COPY docker/head.toml docker/standby.toml /etc/troupe/

USER troupe
WORKDIR /var/lib/troupe
ENV TROUPE_HEAD=head:7101 \
    TROUPE_SECRET_FILE=/run/troupe/secret \
    TROUPE_STATE_DIR=/var/lib/troupe \
    TROUPE_LISTEN=:7101 \
    TROUPE_DRAIN_ON_STOP=8s
EXPOSE 7100 7101
HEALTHCHECK --interval=2s --timeout=5s --start-period=30s CMD ["troupe", "ping", "127.0.0.1:7101"]
CMD ["troupe", "node"]

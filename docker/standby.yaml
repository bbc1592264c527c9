# Adds a standby head to compose.yaml with its profile `postgres`. See docs/deployment.md.

x-heads: &heads
  TROUPE_HEAD: head:7101,standby:7101

services:
  head:
    command: [troupe, node, --config, /etc/troupe/standby.toml, --name, head]
    environment: *heads

  standby:
    image: ${TROUPE_IMAGE:-troupe}
    init: true
    restart: unless-stopped
    command: [troupe, node, --config, /etc/troupe/standby.toml, --name, standby]
    environment:
      <<: *heads
      TROUPE_DATABASE: ${TROUPE_DATABASE:-}
    depends_on:
      head:
        condition: service_healthy
    volumes:
      - secret:/run/troupe:ro

  worker:
    environment: *heads

  driver:
    environment: *heads

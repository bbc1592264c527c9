# A head and three workers. See docs/deployment.md.

x-troupe: &troupe
  image: ${TROUPE_IMAGE:-troupe}
  build:
    context: ..
    dockerfile: docker/Dockerfile
    args:
      BASE: ${TROUPE_BASE:-debian:12-slim}
  # Reaps the processes that tasks leave behind.
  init: true

x-node: &node
  <<: *troupe
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    TROUPE_DRAIN_ON_STOP: 25s

services:
  head:
    <<: *node
    command: [troupe, node, --config, /etc/troupe/head.toml, --name, head]
    environment:
      TROUPE_DRAIN_ON_STOP: 25s
      TROUPE_DATABASE: ${TROUPE_DATABASE:-}
    ports:
      - 127.0.0.1:${TROUPE_PORT:-7101}:7101
      - 127.0.0.1:${TROUPE_DASHBOARD_PORT:-7100}:7100
    volumes:
      - state:/var/lib/troupe
      # The head makes the secret when it first starts.
      - secret:/run/troupe

  worker:
    <<: *node
    deploy:
      replicas: 3
    depends_on:
      head:
        condition: service_healthy
    volumes:
      - secret:/run/troupe:ro

  # For programs: docker compose run --rm driver bank
  driver:
    <<: *troupe
    profiles: [driver]
    command: [troupe, status]
    healthcheck:
      disable: true
    volumes:
      - secret:/run/troupe:ro

  # With TROUPE_DATABASE=postgresql://troupe:PASSWORD@database/postgres, in place of SQLite.
  database:
    profiles: [postgres]
    image: ${TROUPE_IMAGE:-troupe}-postgres
    build:
      context: .
      dockerfile: postgres.Dockerfile
      args:
        BASE: ${TROUPE_BASE:-debian:12-slim}
    restart: unless-stopped
    environment:
      TROUPE_DATABASE: ${TROUPE_DATABASE:-}
    volumes:
      - database:/var/lib/postgresql

volumes:
  database:
  state:
  secret:

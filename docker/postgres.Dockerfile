# The database of the compose profile `postgres`. Its password is the one in TROUPE_DATABASE.
ARG BASE=debian:12-slim

FROM $BASE
RUN apt-get update \
 && apt-get install -y --no-install-recommends postgresql-15 \
 && apt-get clean && rm -rf /var/lib/apt/lists/* /var/lib/postgresql/15
USER postgres
ENV PATH=/usr/lib/postgresql/15/bin:$PATH PGDATA=/var/lib/postgresql/data
STOPSIGNAL SIGINT
CMD ["bash", "-ec", "\
  login=${TROUPE_DATABASE%@*}; \
  [[ $login == postgresql://troupe:?* ]] || \
    { echo 'set TROUPE_DATABASE to postgresql://troupe:PASSWORD@database/postgres' >&2; exit 2; }; \
  if [[ ! -d $PGDATA ]]; then \
    initdb --encoding=UTF8 --username=troupe --auth=scram-sha-256 --pwfile=<(echo \"${login##*:}\"); \
    echo 'host all all all scram-sha-256' >>$PGDATA/pg_hba.conf; \
  fi; \
  exec postgres -h '*'"]

#!/usr/bin/env bash
# Behaves as the official image documents: only an empty volume is set up, with a server that takes no TCP connections.
set -euo pipefail
if [ "$1" = postgres ]; then
  install --directory --mode 700 "$PGDATA"
  if [ ! -s "$PGDATA/PG_VERSION" ]; then
    initdb --username postgres --pwfile <(echo "$POSTGRES_PASSWORD")
    echo 'host all all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
    settings=("${@:2}" --listen_addresses=)
    pg_ctl start --wait --options "${settings[*]@Q}"
    for script in /docker-entrypoint-initdb.d/*.sh; do
      # shellcheck source=/dev/null
      if [ -f "$script" ]; then . "$script"; fi
    done
    pg_ctl stop --wait
  fi
fi
exec "$@"

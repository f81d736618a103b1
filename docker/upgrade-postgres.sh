#!/usr/bin/env bash
# Upgrade a volume that has a PostgreSQL 17 cluster at its root to the layout of 18 and later: VOLUME/MAJOR/docker.
# docker-compose.yml runs `dump` in the old image, then `restore` in the new one. Both can be repeated after a failure.
# Usage: upgrade-postgres.sh dump|restore VOLUME SOCKET_DIRECTORY
set -euo pipefail
step=$1 volume=$2 socket_directory=$3
staging=$volume/upgrade
export PGUSER=evenlight PGDATABASE=evenlight

fail() { echo "$1" >&2; exit 1; }

start_server() {
  PGHOST=$(mktemp -d)
  export PGDATA=$1 PGHOST
  pg_ctl start --silent --timeout 600 --options "-c listen_addresses= -c unix_socket_directories=$PGHOST"
  trap stop_server EXIT
}

stop_server() {
  trap - EXIT
  pg_ctl stop --silent --timeout 600
  rmdir "$PGHOST"
}

dump_cluster() {
  rm -rf "$staging"
  mkdir "$staging"
  start_server "$volume"
  pg_dump --format custom --file "$staging/dump.partial"
  stop_server
  mv "$staging/dump.partial" "$staging/dump"
}

restore_cluster() {
  [[ $(pg_ctl --version) =~ [0-9]+ ]]
  local major=${BASH_REMATCH[0]}
  [[ ! -e $volume/$major/docker/PG_VERSION ]] || fail "The volume already has a cluster in $major/docker."
  rm -rf "$staging/cluster"
  initdb --auth trust --username "$PGUSER" --encoding UTF8 "$staging/cluster" >/dev/null
  start_server "$staging/cluster"
  createdb
  pg_restore --single-transaction --dbname "$PGDATABASE" "$staging/dump"
  psql --quiet --command ANALYZE
  stop_server

  mkdir -p "$volume/$major" "$volume/previous"
  mv -T "$staging/cluster" "$volume/$major/docker"
  mv "$volume/PG_VERSION" "$volume/previous" # From here on, only the new version starts.
  rm -r "$staging"
  find "$volume" -mindepth 1 -maxdepth 1 ! -name "$major" ! -name previous ! -name lost+found \
    -exec mv -t "$volume/previous" {} +
  sync --file-system "$volume"
  echo "Upgraded to PostgreSQL $major. Run \`docker compose up --build\`, check your users, then delete the old copy:"
  echo "  docker compose exec database rm -r /var/lib/postgresql/previous"
}

if [[ ! -e $volume/PG_VERSION ]]; then
  echo "The volume needs no upgrade."
  exit
fi
# PostgreSQL's own lock file does not detect a server in another container. Status 2 is "no response".
status=0
pg_isready --quiet --host "$socket_directory" || status=$?
((status == 2)) || fail "The database is still running. Run \`docker compose down\` first, without --volumes."
"${step}_cluster"

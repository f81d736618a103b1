# `docker compose up` prints the API key on the first start. Further EVENLIGHT_* settings go in a file named .env.
name: evenlight

services:
  service:
    build: .
    env_file:
      - path: .env
        required: false
    environment:
      EVENLIGHT_DATABASE_URL: postgresql://evenlight@/evenlight?host=/var/run/postgresql
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - data:/data
      - database-socket:/var/run/postgresql
    depends_on:
      database:
        condition: service_healthy
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    restart: unless-stopped
    stop_grace_period: 30s

  # It has no network, and so needs no password: the only way in is the socket that it shares with the service.
  database:
    image: postgres:18
    network_mode: none
    entrypoint:
      - sh
      - -c
      - |
        if [ -e /var/lib/postgresql/PG_VERSION ]; then
          echo "This volume has PostgreSQL 17's data. Run: docker compose down && docker compose run --rm upgrade-database" >&2
          exit 1
        fi
        exec docker-entrypoint.sh postgres
    environment:
      POSTGRES_USER: evenlight
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      - database:/var/lib/postgresql
      - database-socket:/var/run/postgresql
    healthcheck:
      # Over its own loopback, because the temporary server of a first start answers on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, evenlight]
      interval: 2s
      retries: 60
    restart: unless-stopped

  # Once, for a volume from Evenlight 0.3.0 or earlier: docker compose down && docker compose run --rm upgrade-database
  dump-database: &upgrade
    image: postgres:17
    profiles: [upgrade]
    entrypoint: [bash, /scripts/upgrade-postgres.sh, dump, /mnt/database, /var/run/postgresql]
    user: postgres
    network_mode: none
    volumes:
      - ./docker:/scripts:ro,z
      - database:/mnt/database
      - database-socket:/var/run/postgresql

  upgrade-database:
    <<: *upgrade
    image: postgres:18
    entrypoint: [bash, /scripts/upgrade-postgres.sh, restore, /mnt/database, /var/run/postgresql]
    depends_on:
      dump-database:
        condition: service_completed_successfully

volumes:
  data:
  database:
  database-socket:

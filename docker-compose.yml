# The API, workers that scale, PostgreSQL and shared storage. See docs/deployment.md.
name: earmark

x-earmark: &earmark
  build: .
  init: true
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  # Any EARMARK_* or AWS_* setting. The values under `environment` below win over it.
  env_file:
    - path: .env
      required: false
  # Longer than requests and then items may take to drain.
  stop_grace_period: 60s
  depends_on:
    database:
      condition: service_healthy
  volumes:
    - audio:/data
    # Uploads wait here, so it must be a disk and not memory.
    - /tmp
    # The folder to index and play. Without one, an empty volume stands here.
    - ${EARMARK_RECORDINGS:-no-recordings}:/recordings:ro

x-store: &store
  EARMARK_DATABASE_URL: ${EARMARK_DATABASE_URL:-postgresql://earmark@database/earmark}
  # Outside the URL, so that the password may hold any character.
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
  EARMARK_DATA_DIR: /data
  EARMARK_STORAGE_URL: ${EARMARK_STORAGE_URL:-/data/audio}
  EARMARK_SOURCES: ${EARMARK_RECORDINGS:+/recordings,}${EARMARK_SOURCES:-}

services:
  api:
    <<: *earmark
    environment:
      <<: *store
      EARMARK_API_KEYS: ${EARMARK_API_KEYS:?set EARMARK_API_KEYS in .env}
      EARMARK_BATCH_CONCURRENCY: "0"
    ports:
      - ${EARMARK_PUBLISH:-127.0.0.1:8000}:8000

  worker:
    <<: *earmark
    command: [worker]
    environment: *store
    # A worker has no port. The others take over its items if it stops.
    healthcheck:
      disable: true

  # Indexes the recordings as they are written: docker compose --profile watch up
  watcher:
    <<: *earmark
    profiles: [watch]
    command: [index, /recordings, --watch, --format, json]
    environment: *store
    healthcheck:
      disable: true

  database:
    image: postgres:17-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: earmark
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=earmark]
      interval: 5s
      retries: 12
    volumes:
      - database:/var/lib/postgresql/data

volumes:
  audio:
  database:
  no-recordings:

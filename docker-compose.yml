# Needs two secrets, of letters and digits, in the environment or in .env. See docs/operations.md.
name: tapelab

# Only the server builds the image, since services that build one tag at once can collide.
x-tapelab: &tapelab
  image: tapelab:0.1.0
  pull_policy: never
  init: true
  restart: unless-stopped

x-no-analytics: &no-analytics
  DO_NOT_TRACK: "1"
  PREFECT_SERVER_ANALYTICS_ENABLED: "false"

x-server-environment: &server-environment
  <<: *no-analytics
  PREFECT_SERVER_API_AUTH_STRING: tapelab:${TAPELAB_PASSWORD:?set TAPELAB_PASSWORD, for the UI and the API}
  PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200,http://localhost:4200
  PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://tapelab:${TAPELAB_DATABASE_PASSWORD:?set TAPELAB_DATABASE_PASSWORD, for PostgreSQL and Redis}@postgres:5432/prefect
  PREFECT_SERVER_UI_API_URL: /api
  PREFECT_UI_URL: http://127.0.0.1:4200
  PREFECT_SERVER_DOCKET_URL: redis://:${TAPELAB_DATABASE_PASSWORD}@redis:6379/1
  PREFECT_REDIS_MESSAGING_URL: redis://:${TAPELAB_DATABASE_PASSWORD}@redis:6379/0
  PREFECT_MESSAGING_BROKER: prefect_redis.messaging
  PREFECT_MESSAGING_CACHE: prefect_redis.messaging
  PREFECT_SERVER_EVENTS_CAUSAL_ORDERING: prefect_redis.ordering
  PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect_redis.lease_storage

x-client-environment: &client-environment
  <<: *no-analytics
  PREFECT_API_URL: http://server:4200/api
  PREFECT_API_AUTH_STRING: tapelab:${TAPELAB_PASSWORD}
  PREFECT_WORKER_QUERY_SECONDS: "2"
  TAPELAB_REPORTS_URL: http://127.0.0.1:4201
  TAPELAB_OPTUNA_URL: postgresql+psycopg://tapelab:${TAPELAB_DATABASE_PASSWORD}@postgres:5432/optuna

x-health: &health
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 120s

x-worker: &worker
  <<: *tapelab
  environment: *client-environment
  shm_size: 2gb
  volumes:
    - store:/store
    - ${TAPELAB_DATA:-./data}:/data:ro
  depends_on:
    deploy: { condition: service_completed_successfully }
  healthcheck:
    <<: *health
    test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8080/health').raise_for_status()"]

services:
  postgres:
    image: postgres:16.10-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: tapelab
      POSTGRES_PASSWORD: ${TAPELAB_DATABASE_PASSWORD}
      POSTGRES_DB: prefect
    configs:
      - { source: optuna-database, target: /docker-entrypoint-initdb.d/optuna.sql }
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tapelab, --dbname=prefect]

  redis:
    image: redis:7.4.5-bookworm
    restart: unless-stopped
    command: [redis-server, --requirepass, "${TAPELAB_DATABASE_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${TAPELAB_DATABASE_PASSWORD}
    volumes:
      - redis:/data
    healthcheck:
      <<: *health
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]

  server:
    <<: *tapelab
    build: .
    pull_policy: build
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200", --no-services]
    environment: *server-environment
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4200/api/health').raise_for_status()"]

  services:
    <<: *tapelab
    command: [prefect, server, services, start]
    environment: *server-environment
    depends_on:
      server: { condition: service_healthy }

  deploy:
    <<: *tapelab
    restart: "no"
    command: [tapelab, deploy]
    environment: *client-environment
    depends_on:
      server: { condition: service_healthy }

  cpu-worker:
    <<: *worker
    command: [tapelab, worker, cpu, --with-healthcheck]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    command: [tapelab, worker, gpu, --with-healthcheck]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: all, capabilities: [gpu] }

  # On a machine with no GPU, this serves the gpu pool on the CPU.
  gpu-stand-in:
    <<: *worker
    profiles: [no-gpu]
    command: [tapelab, worker, gpu, --with-healthcheck]

  reports:
    <<: *tapelab
    command: [tapelab, reports, --host, 0.0.0.0, --port, "4201"]
    environment:
      <<: *no-analytics
      PREFECT_API_AUTH_STRING: tapelab:${TAPELAB_PASSWORD}
      PREFECT_UI_URL: http://127.0.0.1:4200
    ports: ["127.0.0.1:4201:4201"]
    volumes:
      - store:/store:ro
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4201/health').raise_for_status()"]

configs:
  # Optuna and Prefect each keep a table named alembic_version, so they cannot share a database.
  optuna-database:
    content: CREATE DATABASE optuna;

volumes:
  postgres:
  redis:
  store:

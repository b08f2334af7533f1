# Two servers behind nginx, over PostgreSQL. Use a password that can stand in a URL: `openssl rand -hex 24`.
name: antiphon

x-server: &server
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  command: ["agent.py", "--workers=${WORKERS:-1}"]
  environment:
    ANTIPHON_API_KEY: ${ANTIPHON_API_KEY:?Set the key that all the servers share}
    OPENAI_API_KEY: ${OPENAI_API_KEY:?Set it, or name another provider in antiphon.toml}
    DATABASE_URL: postgresql://antiphon:${POSTGRES_PASSWORD:?Set a password for the database}@database/antiphon
  volumes:
    - ./antiphon.toml:/agent/antiphon.toml:ro
    - ${AGENT:-../examples/bank_transfer.py}:/agent/agent.py:ro
  depends_on:
    database:
      condition: service_healthy
  healthcheck:
    test: ["CMD", "python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz')"]
    interval: 5s
    start_period: 60s
  stop_grace_period: 340s # `drain_s`, and time to save
  restart: unless-stopped

services:
  server-a: *server
  server-b: *server

  balancer:
    image: nginx:stable
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
    depends_on:
      - server-a
      - server-b
    stop_grace_period: 340s
    restart: unless-stopped

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: antiphon
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set a password for the database}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=antiphon"]
      interval: 2s
    restart: unless-stopped

volumes:
  database:

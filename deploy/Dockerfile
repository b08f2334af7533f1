# Build from the repository's root: docker build -f deploy/Dockerfile -t antiphon .
FROM python:3.11-slim-bookworm AS build
# Add `local` for the keyless models, `webrtc` or `mcp`.
ARG EXTRAS=postgres
WORKDIR /source
COPY pyproject.toml hatch_build.py README.md LICENSE ./
COPY src ./src
RUN python -m venv /opt/antiphon && /opt/antiphon/bin/pip install --no-cache-dir ".[${EXTRAS}]"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/antiphon /opt/antiphon
RUN useradd --create-home --uid 10001 antiphon
ENV PATH=/opt/antiphon/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
# Put antiphon.toml and the agent's file here.
WORKDIR /agent
EXPOSE 8000
# No shell in between, so that SIGTERM reaches the server and it drains.
ENTRYPOINT ["antiphon", "serve", "--host=0.0.0.0"]

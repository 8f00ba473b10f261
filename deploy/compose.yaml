# In this folder: `docker compose run --rm bot init`, then `docker compose up --detach`. See docs/deployment.md.
name: summbot

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-summbot: &summbot
  <<: *confined
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  tmpfs: [/tmp]

x-model: &model
  # Empty, which counts as unset, until .env has a BROKER_PASSWORD.
  SUMMBOT_MODEL__BROKER: ${BROKER_PASSWORD:+redis://:${BROKER_PASSWORD}@broker:6379/0}
  SUMMBOT_MODEL__NAME: ${MODEL:-}

services:
  bot:
    <<: *summbot
    environment:
      <<: *model
      SUMMBOT_MODEL__WORKERS: ${WORKERS:-}
    volumes: ["data:/data"]

  worker:
    <<: *summbot
    profiles: [workers]
    command: [worker]
    environment:
      <<: *model
      SUMMBOT_MODEL__THREADS: "1"
    volumes: ["worker-models:/data"]  # Not the bot's volume, which holds its tokens and history.
    depends_on: [broker]
    deploy:
      replicas: ${WORKERS:-4}
    healthcheck:
      disable: true  # A worker serves no /health.

  broker:
    <<: *confined
    profiles: [workers]
    image: redis:7-alpine
    user: redis
    command: [redis-server, --save, "", --requirepass, "${BROKER_PASSWORD:-}"]  # No chat text on its disk.

volumes:
  data:
  worker-models:

# In this folder: docker compose up --detach --build && docker compose logs
name: fogline

services:
  gateway:
    build:
      context: ../..
      dockerfile: deploy/container/Dockerfile
    # The gateway tells Home Assistant its own address as the broker's. On a bridge, no other machine could reach that.
    network_mode: host
    environment:
      FOGLINE_LISTEN: ${FOGLINE_LISTEN:-0.0.0.0:8080}
    volumes:
      - state:/data
    restart: unless-stopped
    # It saves a snapshot of each task as it stops.
    stop_grace_period: 90s
    init: true
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges
    # For the embedded broker's clients.
    ulimits:
      nofile: 16384
    logging:
      driver: json-file
      options:
        max-size: 10m

volumes:
  state:

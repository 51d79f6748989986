# docker compose up. See docs/deployment.md.
name: fumehood

x-hardened: &hardened
  image: ${IMAGE:-fumehood:local}
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]

services:
  gate:
    <<: *hardened
    build:
      context: .
      dockerfile: images/Dockerfile
      network: ${BUILD_NETWORK:-default}
      args: [BASE_IMAGE, DEBIAN_PINS]
      secrets: [ca, pip]
    # The gateway creates no namespaces, so it keeps Docker's own seccomp profile, which forbids them.
    security_opt: ["no-new-privileges:true"]
    mem_limit: 2g
    pids_limit: 512
    stop_grace_period: 20s
    environment:
      FUMEHOOD_CELL_SOCKET: /run/fumehood/cell.sock
      FUMEHOOD_POLICY: /policies
      FUMEHOOD_SITES: ${FUMEHOOD_SITES:-}
      FUMEHOOD_UPLOAD_ROOTS: '["/workspace"]'
      FUMEHOOD_DOWNLOADS_DIR: /downloads
      FUMEHOOD_ALLOWED_HOSTS: '["gate"]'
      FUMEHOOD_LOOPBACK_HOST: host.docker.internal
      FUMEHOOD_PUBLISHED_AGENT_PORT: ${GATE_PORT:-8470}
      FUMEHOOD_PUBLISHED_OPERATOR_PORT: ${OPERATOR_PORT:-8471}
    extra_hosts: ["host.docker.internal:host-gateway"]
    ports:
      - 127.0.0.1:${GATE_PORT:-8470}:8470
      - 127.0.0.1:${OPERATOR_PORT:-8471}:8471
    tmpfs: ["/tmp:size=512m,mode=1777"]
    volumes:
      - state:/var/lib/fumehood
      - control:/run/fumehood
      - ./policies:/policies:ro
      - ./workspace:/workspace:ro
      - downloads:/downloads

  cell:
    <<: *hardened
    command: [fumehood-sandbox, /run/fumehood/cell.sock]
    user: "10002:10002"
    network_mode: none
    # Docker would pass on its client's proxies, with their passwords.
    environment: [HTTP_PROXY=, HTTPS_PROXY=, FTP_PROXY=, ALL_PROXY=, NO_PROXY=, http_proxy=, https_proxy=, ftp_proxy=, all_proxy=, no_proxy=]
    security_opt: ["no-new-privileges:true", "seccomp=./images/seccomp.json"]
    # Includes /tmp, which holds the uploads and downloads in progress.
    mem_limit: 7g
    pids_limit: 4096
    # The gateway's health check covers the sandbox, which cannot be trusted to check itself.
    healthcheck: { disable: true }
    tmpfs: ["/tmp:size=4g,mode=1777"]
    volumes: ["control:/run/fumehood:ro"]

volumes:
  state:
  control:
  downloads:

secrets:
  ca: { file: "${BUILD_CA:-/dev/null}" }
  pip: { file: "${BUILD_PIP_CONF:-/dev/null}" }

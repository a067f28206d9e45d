# A master and six workers. See docs/deploy.md.

x-container: &container
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    # Each is taken from the environment, if it is set there.
    args: [PYTHON_IMAGE, RUST_IMAGE, WHEEL]
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Each rank maps 16 MB, and Docker's default is 64.
  shm_size: 256m

x-checks: &checks
  interval: 10s
  timeout: 10s
  start_period: 120s

x-worker: &worker
  <<: *container
  command: /opt/container/start worker
  volumes: ["public-keys:/public-keys", "data:/data"]
  healthcheck:
    <<: *checks
    test: [CMD, ssh-keyscan, -p, "2222", -t, ed25519, 127.0.0.1]

x-healthy: &healthy
  condition: service_healthy

services:
  master:
    <<: *container
    hostname: master
    command: /opt/container/start master
    environment:
      PROFILES: ${COMPOSE_PROFILES:-}
      OPTIONS: ${SIGFLEET_OPTIONS:-}
    volumes: ["public-keys:/public-keys", "data:/data"]
    ports: ["127.0.0.1:${SIGFLEET_PORT:-8080}:8080"]
    # The service answers what it has accepted before it ends.
    stop_grace_period: 60s
    healthcheck:
      <<: *checks
      test:
        - CMD
        - python3
        - -c
        - from urllib.request import *; build_opener(ProxyHandler({})).open("http://127.0.0.1:8080/readyz")
    depends_on:
      worker1: *healthy
      worker2: *healthy
      worker3: *healthy
      worker4: *healthy
      worker5: *healthy
      worker6: *healthy

  worker1: {<<: *worker, hostname: worker1}
  worker2: {<<: *worker, hostname: worker2}
  worker3: {<<: *worker, hostname: worker3}
  worker4: {<<: *worker, hostname: worker4}
  worker5: {<<: *worker, hostname: worker5}
  worker6: {<<: *worker, hostname: worker6}

  broker:
    <<: *container
    profiles: [sensors]
    command: /opt/container/start broker
    healthcheck:
      <<: *checks
      test: [CMD, bash, -c, ": < /dev/tcp/127.0.0.1/1883"]

  gateway:
    <<: *container
    profiles: [sensors]
    restart: "no"
    command: /opt/container/start gateway
    environment:
      PROFILES: ${COMPOSE_PROFILES:-}
      READINGS: ${SIGFLEET_READINGS:-100000}
      RATE: ${SIGFLEET_RATE:-100}
    volumes: ["data:/data:ro"]
    depends_on:
      master: *healthy
      broker: *healthy

volumes:
  public-keys:
  data:

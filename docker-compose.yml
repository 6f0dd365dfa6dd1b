# A whole gate on one machine: `make .env`, then `docker compose up --build --wait`.
# docs/platform/stack.md describes it.
name: gatekeeper

x-gatekeeper: &gatekeeper
  build: .
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  environment:
    GATEKEEPER_DATABASE: postgresql://gatekeeper:${POSTGRES_PASSWORD:?run `make .env`}@postgres/gatekeeper
    GATEKEEPER_SIGNING_KEY: /var/lib/gatekeeper/gatekeeper.key
    KAFKA_BROKERS: kafka:19092

x-node: &node
  <<: *gatekeeper
  restart: unless-stopped
  stop_grace_period: 30s
  volumes:
    - ./stack/gate:/etc/gatekeeper:ro
    - signing-key:/var/lib/gatekeeper  # the first node makes the key, and all sign with it
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8470/readyz')"]
    interval: 5s
    timeout: 5s
    start_period: 60s

x-worker: &worker
  <<: *node
  command: [worker, --listen, "0.0.0.0:8470"]
  depends_on:
    gate: {condition: service_healthy}
    topics: {condition: service_completed_successfully}

services:
  kafka:
    image: &kafka-image apache/kafka:4.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 20s
      start_period: 60s

  topics:
    image: *kafka-image
    depends_on:
      kafka: {condition: service_healthy}
    environment:
      TOPICS: agent.events gatekeeper.decisions gatekeeper.findings gatekeeper.dead-letters
    command:
      - sh
      - -ec
      - >-
        for topic in $$TOPICS; do
        /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
        --create --if-not-exists --partitions 4 --topic "$$topic";
        done

  postgres:
    image: postgres:17.6-bookworm
    restart: unless-stopped
    volumes: ["postgres:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: gatekeeper
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run `make .env`}
    healthcheck:
      # Over TCP, since the server that sets the database up listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, gatekeeper]
      interval: 5s
      start_period: 30s

  metrics-token:
    <<: *gatekeeper
    entrypoint: [sh, metrics-token.sh, /run/tokens/metrics]
    volumes:
      - ./stack/gate:/etc/gatekeeper:ro
      - tokens:/run/tokens
    depends_on:
      postgres: {condition: service_healthy}

  gate:
    <<: *node
    command: [serve, --listen, "0.0.0.0:8470"]
    ports: ["127.0.0.1:8470:8470"]
    depends_on:
      postgres: {condition: service_healthy}

  worker-1: *worker
  worker-2: *worker

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./stack/prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./stack/prometheus/targets.yml:/etc/prometheus/targets.yml:ro
      - ./dashboards/alerts.yml:/etc/prometheus/alerts.yml:ro
      - tokens:/etc/prometheus/tokens:ro
      - prometheus:/prometheus
    depends_on:
      metrics-token: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]
      interval: 5s
      start_period: 30s

  grafana:
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./stack/grafana/grafana.ini:/etc/grafana/grafana.ini:ro
      - ./stack/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run `make .env`}
      GF_SECURITY_SECRET_KEY: ${GRAFANA_SECRET_KEY:?run `make .env`}
      PROMETHEUS_URL: http://prometheus:9090
      DASHBOARDS: /etc/grafana/dashboards
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 5s
      start_period: 60s

volumes:
  kafka:
  postgres:
  signing-key:
  tokens:
  prometheus:
  grafana:

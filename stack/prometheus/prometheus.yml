# Paths are relative to this file. `make stack` copies it, and writes a targets.yml of its own.
global:
  scrape_interval: 5s

scrape_configs:
  - job_name: gatekeeper
    authorization:
      credentials_file: tokens/metrics
    file_sd_configs:
      - files: [targets.yml]

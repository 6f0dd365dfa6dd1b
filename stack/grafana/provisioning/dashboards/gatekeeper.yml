apiVersion: 1
providers:
  - name: Gatekeeper
    type: file
    options:
      path: $DASHBOARDS

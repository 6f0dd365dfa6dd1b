# Prometheus alert rules. Give all the nodes of one gate one `job`; the first two expect `gatekeeper`.
# Counters are summed over nodes, and gauges maxed: see docs/reference/metrics.md.
groups:
  - name: gatekeeper-safety
    rules:
      - alert: GatekeeperDown
        expr: max by (job) (up{job="gatekeeper"}) == 0 or absent(up{job="gatekeeper"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node of the gate answers.
          runbook_url: dashboards/runbooks.md#gatekeeperdown

      - alert: GatekeeperNodeDown
        expr: up{job="gatekeeper"} == 0 and on (job) max by (job) (up) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          runbook_url: dashboards/runbooks.md#gatekeepernodedown

      - alert: GatekeeperCanaryReleased
        # Over a range, so that it goes on firing when the broken nodes are stopped.
        expr: >-
          time() - (max by (job) (max_over_time(gatekeeper_canary_released_timestamp_seconds[1d])) > 0)
          < 24 * 3600
        labels: {severity: critical}
        annotations:
          summary: The gate let the canary go without a PASS. Freeze everything.
          runbook_url: dashboards/runbooks.md#gatekeepercanaryreleased

      - alert: GatekeeperCanaryQuiet
        # For each node, so that a sound one does not hide one that has stopped trying.
        expr: gatekeeper_canary_quiet_seconds > 3 * gatekeeper_canary_interval_seconds
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has not proved to hold a canary for three rounds."
          runbook_url: dashboards/runbooks.md#gatekeepercanaryquiet

      - alert: GatekeeperCanaryOff
        expr: >-
          max by (job) (gatekeeper_canary_releases)
          unless max by (job) (gatekeeper_canary_interval_seconds)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The canary is turned off.
          runbook_url: dashboards/runbooks.md#gatekeepercanaryoff

  - name: gatekeeper-buffer
    rules:
      - alert: GatekeeperDoubtUnresolved
        expr: max by (job) (gatekeeper_oldest_in_doubt_seconds) > 15 * 60
        labels: {severity: critical}
        annotations:
          summary: An effect has been in doubt for over 15 minutes.
          runbook_url: dashboards/runbooks.md#gatekeeperdoubtunresolved

      - alert: GatekeeperNothingLeaves
        expr: >-
          max by (job) (gatekeeper_effects{state="ready"}) > 0
          and sum by (job) (increase(gatekeeper_records_total{type="delivered"}[5m])) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Effects are cleared, and none is being delivered.
          runbook_url: dashboards/runbooks.md#gatekeepernothingleaves

      - alert: GatekeeperReviewerNotAnswering
        expr: >-
          (sum by (job, reviewer) (increase(gatekeeper_reviews_total{outcome=~"TIMEOUT|ERROR"}[10m])) >= 3)
          / sum by (job, reviewer) (increase(gatekeeper_reviews_total[10m])) > 0.1
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of {{ $labels.reviewer }}'s reviews time out or fail."
          runbook_url: dashboards/runbooks.md#gatekeeperreviewernotanswering

      - alert: GatekeeperBudgetNearlySpent
        expr: max by (job, action, per, measure) (gatekeeper_budget_used_ratio{per!="run"}) >= 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A budget of {{ $labels.action }} is at least 90% spent."
          runbook_url: dashboards/runbooks.md#gatekeeperbudgetnearlyspent

      - alert: GatekeeperTokensPastBudget
        # A run that ended over its budget stays over it, so only one that still spends counts.
        expr: >-
          max by (job, action, per) (
            gatekeeper_model_tokens_spent > gatekeeper_model_tokens_authorized
            and delta(gatekeeper_model_tokens_spent[10m]) > 0
          )
        labels: {severity: warning}
        annotations:
          summary: "Tokens are being spent past a budget of {{ $labels.action }}."
          runbook_url: dashboards/runbooks.md#gatekeepertokenspastbudget

      - alert: GatekeeperModelMadeKeys
        expr: sum by (job, action) (increase(gatekeeper_idempotency_keys_total{origin="model"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.action }} was executed under a key that the gate did not issue."
          runbook_url: dashboards/runbooks.md#gatekeepermodelmadekeys

      - alert: GatekeeperWebhookGaveUp
        expr: sum by (job, webhook) (increase(gatekeeper_webhook_given_up_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The webhook {{ $labels.webhook }} will never get some messages."
          runbook_url: dashboards/runbooks.md#gatekeeperwebhookgaveup

      - alert: GatekeeperKafkaNotReady
        expr: gatekeeper_kafka_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot work with Kafka."
          runbook_url: dashboards/runbooks.md#gatekeeperkafkanotready

  - name: gatekeeper-people
    rules:
      - alert: GatekeeperNobodyLooks
        expr: >-
          sum by (job, action) (increase(gatekeeper_windows_total{outcome="opened_in_time"}[1h]))
          / (sum by (job, action) (increase(gatekeeper_windows_total[1h])) >= 10) < 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Under half of {{ $labels.action }} is opened in time."
          runbook_url: dashboards/runbooks.md#gatekeepernobodylooks

      - alert: GatekeeperNoticesFailing
        expr: sum by (job, channel) (increase(gatekeeper_notice_failures_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Notices by {{ $labels.channel }} are not being delivered."
          runbook_url: dashboards/runbooks.md#gatekeepernoticesfailing

      - alert: GatekeeperSlackSocketDown
        expr: max by (job) (gatekeeper_slack_socket_down) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Slack's Stop buttons do not work, so their windows stand still.
          runbook_url: dashboards/runbooks.md#gatekeeperslacksocketdown

  - name: gatekeeper-incidents
    rules:
      - alert: GatekeeperApprovalsLackPass
        expr: >-
          max by (job, action) (gatekeeper_incidents_open{check="unreviewed", action!="gatekeeper.canary"})
          > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.action }} is being approved without a reviewer's PASS."
          runbook_url: dashboards/runbooks.md#gatekeeperapprovalslackpass

      - alert: GatekeeperIncidentOpen
        expr: max by (job, check, action) (gatekeeper_incidents_open{check!="unreviewed"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "Nobody has contained an incident: {{ $labels.check }}."
          runbook_url: dashboards/runbooks.md#gatekeeperincidentopen

      - alert: GatekeeperFreezeStanding
        expr: max by (job) (gatekeeper_freezes) > 0
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: Something has been frozen for four hours, and what it holds will expire.
          runbook_url: dashboards/runbooks.md#gatekeeperfreezestanding

      - alert: GatekeeperUndoFailed
        expr: max by (job, action) (gatekeeper_undos_failed) > 0
        labels: {severity: critical}
        annotations:
          summary: "A rewind could not undo {{ $labels.action }}."
          runbook_url: dashboards/runbooks.md#gatekeeperundofailed

      - alert: GatekeeperLedgerOpen
        expr: max by (job, action) (gatekeeper_ledger_open) > 0
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: "The ledger has had open entries of {{ $labels.action }} for a day."
          runbook_url: dashboards/runbooks.md#gatekeeperledgeropen

      - alert: GatekeeperReloadFailed
        expr: gatekeeper_reload_failed > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its files, and goes on with the earlier ones."
          runbook_url: dashboards/runbooks.md#gatekeeperreloadfailed

      - alert: GatekeeperConfigurationStale
        expr: gatekeeper_configuration_stale > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has other files than those last loaded."
          runbook_url: dashboards/runbooks.md#gatekeeperconfigurationstale

      - alert: GatekeeperTokenExpiring
        expr: min by (job, name) (gatekeeper_token_expires_in_seconds) < 7 * 86400
        labels: {severity: warning}
        annotations:
          summary: "A token of {{ $labels.name }} expires within a week."
          runbook_url: dashboards/runbooks.md#gatekeepertokenexpiring

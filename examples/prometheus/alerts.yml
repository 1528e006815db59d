# Every core reports every group, so rules about groups fold the cores of a job together.
groups:
  - name: remuda
    rules:
      - alert: RemudaCoreDown
        expr: up{job=~"remuda.*"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The core at {{ $labels.instance }} does not answer."

      - alert: RemudaNoLeader
        expr: count by (job) (up{job=~"remuda.*"}) unless on (job) (remuda_leader == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No core leads, so nothing is repaired. `remuda cluster` says why."

      - alert: RemudaGroupBlocked
        expr: max by (job, group) (remuda_group_phase{phase="blocked"}) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.group }} needs a person. `remuda status {{ $labels.group }}` says why."

      - alert: RemudaGroupUnobserved
        expr: max by (job, group) (remuda_group_phase{phase="unknown"} and on (job, instance) remuda_leader == 1) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The leader cannot see the instances of {{ $labels.group }}."

      - alert: RemudaGroupShort
        expr: max by (job, group) ((remuda_group_desired - remuda_group_healthy) and on (job, instance) remuda_leader == 1) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.group }} is {{ $value }} short of its healthy instances."

      - alert: RemudaQuorumLost
        expr: |
          max by (job, group) (
            remuda_group_healthy <= remuda_group_desired / 2
            and remuda_group_desired > 0
            and ignoring (kind) remuda_group_info{kind="quorum"}
            and on (job, instance) remuda_leader == 1
          )
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.group }} has no healthy majority."

      - alert: RemudaIntentStuck
        expr: max by (job, group) (remuda_group_oldest_intent_age_seconds) > 1800
        labels: { severity: warning }
        annotations:
          summary: "A change to {{ $labels.group }} has been open for over 30 minutes."

      - alert: RemudaProviderFailing
        expr: |
          sum by (job, provider) (rate(remuda_provider_errors_total{class!="busy"}[5m]))
            / sum by (job, provider) (rate(remuda_provider_calls_total[5m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Over a quarter of the calls to {{ $labels.provider }} fail."

      - alert: RemudaPluginRestarting
        expr: increase(remuda_plugin_restarts_total[15m]) >= 3
        labels: { severity: warning }
        annotations:
          summary: "The plugin {{ $labels.plugin }} keeps restarting."

      - alert: RemudaStateFailing
        expr: remuda_state_up == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The core {{ $labels.instance }} cannot write its state."

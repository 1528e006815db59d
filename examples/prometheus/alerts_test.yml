# promtool test rules alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: a sound cluster raises nothing, whatever a follower that is cut off believes
    interval: 1m
    input_series:
      - { series: 'up{job="remuda", instance="a"}', values: 1x30 }
      - { series: 'up{job="remuda", instance="b"}', values: 1x30 }
      - { series: 'remuda_leader{job="remuda", instance="a"}', values: 1x30 }
      - { series: 'remuda_leader{job="remuda", instance="b"}', values: 0x30 }
      - { series: 'remuda_state_up{job="remuda", instance="a"}', values: 1x30 }
      - { series: 'remuda_group_info{job="remuda", instance="b", group="db", kind="quorum"}', values: 1x30 }
      - { series: 'remuda_group_desired{job="remuda", instance="b", group="db"}', values: 3x30 }
      - { series: 'remuda_group_healthy{job="remuda", instance="b", group="db"}', values: 0x30 }
      - { series: 'remuda_group_phase{job="remuda", instance="b", group="db", phase="unknown"}', values: 1x30 }
      - { series: 'remuda_provider_calls_total{job="remuda", instance="a", provider="aws.eu"}', values: 0+10x30 }
      - { series: 'remuda_provider_errors_total{job="remuda", instance="a", provider="aws.eu", class="busy"}', values: 0+9x30 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 30m, exp_samples: [] }

  - name: every core is down
    interval: 1m
    input_series:
      - { series: 'up{job="remuda", instance="a"}', values: 0x5 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="RemudaCoreDown"}', value: 1 }
          - { labels: '{alertname="RemudaNoLeader"}', value: 1 }

  - name: each trouble raises its alert
    interval: 1m
    input_series:
      - { series: 'remuda_leader{job="remuda", instance="a"}', values: 1x30 }
      - { series: 'remuda_group_info{job="remuda", instance="a", group="db", kind="quorum"}', values: 1x30 }
      - { series: 'remuda_group_desired{job="remuda", instance="a", group="db"}', values: 4x30 }
      - { series: 'remuda_group_healthy{job="remuda", instance="a", group="db"}', values: 2x30 }
      - { series: 'remuda_group_info{job="remuda", instance="a", group="web", kind="scaler"}', values: 1x30 }
      - { series: 'remuda_group_desired{job="remuda", instance="a", group="web"}', values: 4x30 }
      - { series: 'remuda_group_healthy{job="remuda", instance="a", group="web"}', values: 1x30 }
      - { series: 'remuda_group_phase{job="remuda", instance="a", group="web", phase="blocked"}', values: 1x30 }
      - { series: 'remuda_group_phase{job="remuda", instance="a", group="far", phase="unknown"}', values: 1x30 }
      - { series: 'remuda_group_oldest_intent_age_seconds{job="remuda", instance="a", group="db"}', values: 60+60x30 }
      - { series: 'remuda_provider_calls_total{job="remuda", instance="a", provider="aws.eu"}', values: 0+10x30 }
      - { series: 'remuda_provider_errors_total{job="remuda", instance="a", provider="aws.eu", class="denied"}', values: 0+5x30 }
      - { series: 'remuda_plugin_restarts_total{job="remuda", instance="a", plugin="aws.eu"}', values: 0+1x30 }
      - { series: 'remuda_state_up{job="remuda", instance="a"}', values: 0x30 }
    promql_expr_test:
      - expr: count by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="RemudaGroupBlocked", group="web"}', value: 1 }
          - { labels: '{alertname="RemudaGroupUnobserved", group="far"}', value: 1 }
          - { labels: '{alertname="RemudaGroupShort", group="db"}', value: 1 }
          - { labels: '{alertname="RemudaGroupShort", group="web"}', value: 1 }
          - { labels: '{alertname="RemudaQuorumLost", group="db"}', value: 1 }
          - { labels: '{alertname="RemudaIntentStuck", group="db"}', value: 1 }
          - { labels: '{alertname="RemudaProviderFailing"}', value: 1 }
          - { labels: '{alertname="RemudaPluginRestarting"}', value: 1 }
          - { labels: '{alertname="RemudaStateFailing"}', value: 1 }

# Cases that last for days, and so are evaluated once an hour.
rule_files: [../../../packaging/alerts.yaml]
evaluation_interval: 1h
tests:
  - name: a need that has missed its weekly window, but not a node with none
    interval: 1h
    input_series:
      - {series: 'bowout_reboot_needed_since_timestamp_seconds{instance="a"}', values: '60x200'}
      - {series: 'bowout_reboot_needed_since_timestamp_seconds{instance="b"}', values: '0x200'}
    promql_expr_test:
      - eval_time: 191h
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 193h
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="BowoutRebootOverdue", instance="a"}', value: 1}]

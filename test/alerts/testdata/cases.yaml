# Cases for promtool test rules. Time starts at 0, and a sample is a minute.
rule_files: [../../../packaging/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a node that stays unprotected, but not one that restarts or is observed
    interval: 1m
    input_series:
      - {series: 'bowout_protected{instance="a"}', values: '1 0x10'}
      - {series: 'bowout_protected{instance="b"}', values: '1 0 0 1x8'}
      - {series: 'bowout_observed{instance="a"}', values: '0x11'}
      - {series: 'bowout_protected{instance="c"}', values: '0x11'}
      - {series: 'bowout_observed{instance="c"}', values: '1x11'}
    promql_expr_test:
      - eval_time: 4m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 7m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="BowoutNodeUnprotected", instance="a"}', value: 1}]

  - name: an agent that stays down, but not another job
    interval: 1m
    input_series:
      - {series: 'up{job="kube-system/bowout", instance="a"}', values: '1 0x20'}
      - {series: 'up{job="node", instance="b"}', values: '0x21'}
    promql_expr_test:
      - eval_time: 10m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 17m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="BowoutAgentDown", instance="a"}', value: 1}]

  - name: a heartbeat that stops, but not one that goes on
    interval: 1m
    input_series:
      - {series: 'bowout_heartbeat_timestamp_seconds{instance="a"}', values: '60x20'}
      - {series: 'bowout_heartbeat_timestamp_seconds{instance="b"}', values: '0x4 300x4 600x4 900x4 1200'}
    promql_expr_test:
      - eval_time: 12m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 19m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="BowoutHeartbeatStale", instance="a"}', value: 1}]

  - name: a long cordon, but not a node in service
    interval: 1m
    input_series:
      - {series: 'bowout_cordoned_since_timestamp_seconds{instance="a"}', values: '60x70'}
      - {series: 'bowout_cordoned_since_timestamp_seconds{instance="b"}', values: '0x70'}
    promql_expr_test:
      - eval_time: 59m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 63m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="BowoutCordonedTooLong", instance="a"}', value: 1}]

  - name: a missed shutdown, for an hour
    interval: 1m
    input_series:
      - {series: 'bowout_previous_shutdown_missed{instance="a"}', values: '1x70'}
      - {series: 'bowout_first_start_timestamp_seconds{instance="a"}', values: '1x70'}
      - {series: 'bowout_previous_shutdown_missed{instance="b"}', values: '0x70'}
      - {series: 'bowout_first_start_timestamp_seconds{instance="b"}', values: '1x70'}
    promql_expr_test:
      - eval_time: 2m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="BowoutShutdownMissed", instance="a"}', value: 1}]
      - eval_time: 63m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: []

  - name: a drain that ran out of time, for an hour
    interval: 1m
    input_series:
      - {series: 'bowout_last_drain_outcome{instance="a", outcome="deadline"}', values: '1x70'}
      - {series: 'bowout_last_drain_end_timestamp_seconds{instance="a"}', values: '1x70'}
      - {series: 'bowout_last_drain_outcome{instance="b", outcome="deadline"}', values: '0x70'}
      - {series: 'bowout_last_drain_outcome{instance="b", outcome="drained"}', values: '1x70'}
      - {series: 'bowout_last_drain_end_timestamp_seconds{instance="b"}', values: '1x70'}
    promql_expr_test:
      - eval_time: 2m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="BowoutDeadlineHit", instance="a"}', value: 1}]
      - eval_time: 63m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: []

  - name: a drain that did not see a pod exit
    interval: 1m
    input_series:
      - {series: 'bowout_last_drain_outcome{instance="a", outcome="unconfirmed"}', values: '1x5'}
      - {series: 'bowout_last_drain_end_timestamp_seconds{instance="a"}', values: '1x5'}
    promql_expr_test:
      - eval_time: 2m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="BowoutDeadlineHit", instance="a"}', value: 1}]

  - name: a cloud feed that stays unreadable
    interval: 1m
    input_series:
      - {series: 'bowout_feed_healthy{instance="a", feed="aws-spot"}', values: '1 0x15'}
      - {series: 'bowout_feed_healthy{instance="b", feed="aws-spot"}', values: '1 0 1x14'}
    promql_expr_test:
      - eval_time: 5m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 12m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="BowoutFeedUnhealthy", instance="a"}', value: 1}]

  - name: a drain in which pods were killed, for an hour
    interval: 1m
    input_series:
      - {series: 'bowout_last_drain_killed_pods{instance="a"}', values: '2x70'}
      - {series: 'bowout_last_drain_end_timestamp_seconds{instance="a"}', values: '1x70'}
      - {series: 'bowout_last_drain_killed_pods{instance="b"}', values: '0x70'}
      - {series: 'bowout_last_drain_end_timestamp_seconds{instance="b"}', values: '1x70'}
    promql_expr_test:
      - eval_time: 2m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="BowoutPodsKilled", instance="a"}', value: 1}]
      - eval_time: 63m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: []

  - name: a halt that lasts, but not one that ends at once
    interval: 1m
    input_series:
      - {series: 'bowout_reboot_halted{instance="a"}', values: '0 1x10'}
      - {series: 'bowout_reboot_halted{instance="b"}', values: '0 1 0x9'}
    promql_expr_test:
      - eval_time: 2m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 5m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="BowoutRebootHalted", instance="a"}', value: 1}]

  - name: a turn that is undone for the third time, until the node has rebooted
    interval: 1m
    input_series:
      - {series: 'bowout_reboot_undone_turns{instance="a"}', values: '1 2 3 4 0'}
    promql_expr_test:
      - eval_time: 1m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 2m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="BowoutRebootKeepsBeingUndone", instance="a"}', value: 1}]
      - eval_time: 4m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: []

  - name: a window in which no node finished, until one does, but not a rollout that is only slow or a fleet with no need
    interval: 1m
    input_series:
      - {series: 'bowout_reboot_missed_window_timestamp_seconds{cluster="stalled", instance="a"}', values: '0 1000x60'}
      - {series: 'bowout_reboot_missed_window_timestamp_seconds{cluster="stalled", instance="b"}', values: '0 1000x60'}
      - {series: 'bowout_reboot_finished_timestamp_seconds{cluster="stalled", instance="c"}', values: '900x39 3000x20'}
      - {series: 'bowout_reboot_missed_window_timestamp_seconds{cluster="slow", instance="a"}', values: '1000x60'}
      - {series: 'bowout_reboot_finished_timestamp_seconds{cluster="slow", instance="a"}', values: '0x60'}
      - {series: 'bowout_reboot_finished_timestamp_seconds{cluster="slow", instance="b"}', values: '1100x60'}
      - {series: 'bowout_reboot_missed_window_timestamp_seconds{cluster="idle", instance="a"}', values: '0x60'}
      - {series: 'bowout_reboot_finished_timestamp_seconds{cluster="idle", instance="a"}', values: '0x60'}
    promql_expr_test:
      - eval_time: 30m
        expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 32m
        expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="BowoutRolloutStalled", cluster="stalled"}', value: 1}]
      - eval_time: 41m
        expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        exp_samples: []

  - name: a node that is lost in its turn, but not one that returns, or one that is lost at another time
    interval: 1m
    input_series:
      - {series: 'bowout_reboot_step{instance="lost", step="draining"}', values: '0 1 1 stale'}
      - {series: 'bowout_reboot_step{instance="lost-early", step="queued"}', values: '0 1 1 stale'}
      # It returns as another pod, and is removed from the cluster later.
      - {series: 'bowout_reboot_step{instance="back", pod="old", step="rebooting"}', values: '0 1 1 stale'}
      - {series: 'bowout_reboot_step{instance="back", pod="new", step="rebooting"}', values: '_x20 0x10 stale'}
      - {series: 'bowout_reboot_step{instance="slow-drain", step="draining"}', values: '1x400'}
      - {series: 'bowout_reboot_step{instance="scaled-down", step="waiting"}', values: '1 1 1 stale'}
    promql_expr_test:
      - eval_time: 32m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 34m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="BowoutRebootedNodeMissing", instance="lost"}', value: 1}, {labels: '{alertname="BowoutRebootedNodeMissing", instance="lost-early"}', value: 1}]
      - eval_time: 2h
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="BowoutRebootedNodeMissing", instance="lost"}', value: 1}, {labels: '{alertname="BowoutRebootedNodeMissing", instance="lost-early"}', value: 1}]
      - eval_time: 390m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: []

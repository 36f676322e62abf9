# Copied from packaging/alerts.yaml by make manifests. Edit that file.
# Prometheus alerting rules for bowout. Scrape each node's metrics-address under
# a job whose name contains "bowout". With the Prometheus Operator, put `groups`
# under the `spec` of a PrometheusRule.
groups:
  - name: bowout
    rules:
      - alert: BowoutNodeUnprotected
        expr: bowout_protected == 0 unless bowout_observed == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A shutdown of {{ $labels.instance }} would not be drained.
          description: Run `bowout check` on the node. It names the cause and the fix.

      - alert: BowoutAgentDown
        expr: up{job=~".*bowout.*"} == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The bowout agent on {{ $labels.instance }} cannot be scraped.
          description: If the host is up, run `bowout check` on it, and see that metrics-address is not on loopback.

      # The heartbeat is every 5 minutes. The value is 0 until the first one.
      - alert: BowoutHeartbeatStale
        expr: time() - bowout_heartbeat_timestamp_seconds > 11 * 60
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The ShutdownProtected condition of {{ $labels.instance }} is out of date.
          description: The agent cannot write the Node's status. Run `bowout check` on the node.

      - alert: BowoutCordonedTooLong
        expr: time() - (bowout_cordoned_since_timestamp_seconds > 0) > 60 * 60
        labels:
          severity: warning
        annotations:
          summary: bowout has kept {{ $labels.instance }} out of service for over an hour.
          description: "`bowout status --all` says why, and `bowout restore NODE` ends it."

      # The metric stays 1 for the whole boot. The alert ends after an hour.
      - alert: BowoutShutdownMissed
        expr: bowout_previous_shutdown_missed == 1 and time() - bowout_first_start_timestamp_seconds < 60 * 60
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} went down with no drain."
          description: It crashed, lost power or was forced down, or bowout was not running. See `journalctl -b -1 -e` on the node.

      # The outcome is read back from the saved report, since the host is gone before it can be scraped.
      - alert: BowoutDeadlineHit
        expr: >-
          bowout_last_drain_outcome{outcome=~"deadline|unreachable|unconfirmed"} == 1
          and ignoring (outcome) time() - bowout_last_drain_end_timestamp_seconds < 60 * 60
        labels:
          severity: warning
        annotations:
          summary: The last drain of {{ $labels.instance }} ended with pods or volumes left ({{ $labels.outcome }}).
          description: "`bowout report` on the node names them."

      - alert: BowoutPodsKilled
        expr: bowout_last_drain_killed_pods > 0 and time() - bowout_last_drain_end_timestamp_seconds < 60 * 60
        labels:
          severity: warning
        annotations:
          summary: In the last drain of {{ $labels.instance }}, {{ $value }} of its pods did not exit in time and were killed.
          description: "`bowout report` on the node names them, with the grace that each had and the grace that it asks for."

      - alert: BowoutFeedUnhealthy
        expr: bowout_feed_healthy == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} may miss notices from {{ $labels.feed }}."
          description: Run `bowout check` on the node.

      # It fires for the node that is the halt, if its agent runs, and for any that knows that it waits for one.
      - alert: BowoutRebootHalted
        expr: bowout_reboot_halted == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Reboots have halted, at {{ $labels.instance }} or at a node that it waits for.
          description: "`bowout status --all` names the node and says why. Mend it, or run `bowout reboot --release NODE`."

      # A node that never comes back exports nothing, so this goes by the last that was seen of it. That
      # can be `queued`, if the turn began between two scrapes. Set `for` to your reboot-timeout.
      # The alert ends after 6 hours, since the node may have been removed for good.
      - alert: BowoutRebootedNodeMissing
        expr: >-
          last_over_time((max by (instance) (max_over_time(bowout_reboot_step{step!~"waiting|failed"}[1m])))[6h:1m]) == 1
          unless on (instance) bowout_reboot_step
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} was about to reboot, and has not been seen for 30 minutes."
          description: If it has the turn, no other node reboots, and `bowout status --all` says so. Look at its console.

      - alert: BowoutRebootKeepsBeingUndone
        expr: bowout_reboot_undone_turns >= 3
        labels:
          severity: warning
        annotations:
          summary: The turn of {{ $labels.instance }} has been undone {{ $value }} times, and each can evict its pods.
          description: "`bowout status NODE` names the pod, budget or hook. `bowout reboot --pause NODE` stops the tries."

      # One alert for each cluster. With no reboot-windows, each quarter of a day counts as a window.
      - alert: BowoutRolloutStalled
        expr: max by (cluster) (bowout_reboot_missed_window_timestamp_seconds) > max by (cluster) (bowout_reboot_finished_timestamp_seconds)
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A node has waited through a whole window, and none has finished a reboot since that opened.
          description: "`bowout status --attention` and `bowout reboot --dry-run` say what is in the way."

      # A weekly window makes a need wait for up to 7 days.
      - alert: BowoutRebootOverdue
        expr: time() - (bowout_reboot_needed_since_timestamp_seconds > 0) > 8 * 24 * 60 * 60
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has needed a reboot for over 8 days."
          description: "`bowout status NODE` says what it waits for."

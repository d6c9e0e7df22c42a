# `critical` should page someone and `warning` should open a ticket. Workers that share a config
# must share a job, and its name must contain "streampca". docs/alerts.md is the runbook.
#
# A key's series are gone for a moment in a restart or a rebalance. `last_over_time` bridges that,
# which would otherwise close each ticket and open it again.
groups:
  # The worker decides what an incident is. These rules only see to it that each is one page.
  - name: streampca-incidents
    rules:
      # Below 1 while some partition has no worker to speak for it.
      - record: job:streampca_partitions_watched:ratio
        expr: |
          count by (job) (group by (job, partition) (streampca_consumer_lag))
            / max by (job) (streampca_partitions)
          or
          0 * group by (job) (last_over_time(streampca_partitions[10m]))

      # Without the feature, the kind and the worker, any of which may change while it is open.
      - record: job_key:streampca_incident_open:group
        expr: group by (job, key) (streampca_incident_open{kind!="silent"} == 1)

      # When each open incident was first seen. One that vanishes is over only once every partition
      # has been watched for a minute, in which a restarted worker finds it again.
      - record: job_key:streampca_incident_seen:timestamp
        expr: |
          job_key:streampca_incident_seen:timestamp and job_key:streampca_incident_open:group
          or
          job_key:streampca_incident_open:group * time()
          or
          job_key:streampca_incident_seen:timestamp
            and last_over_time(job_key:streampca_incident_open:group[10m])
            unless on (job) min_over_time(job:streampca_partitions_watched:ratio[1m]) >= 1

      - record: job_key:streampca_incident_recent:timestamp
        expr: job_key:streampca_incident_seen:timestamp > time() - 600

      # A wave is five keys that open within ten minutes, or three that are most of a small fleet.
      # Its value, the time that it began, tells it from an earlier wave that is still open.
      - record: job:streampca_incident_wave:timestamp
        expr: |
          (
            max by (job) (
              job_key:streampca_incident_wave:timestamp and job_key:streampca_incident_recent:timestamp
            )
            or
            floor(min by (job) (job_key:streampca_incident_recent:timestamp))
          )
          and (
            count by (job) (job_key:streampca_incident_recent:timestamp) >= 5
            or
            (count by (job) (job_key:streampca_incident_recent:timestamp) >= 3)
              > sum by (job) (streampca_keys) / 2
          )

      # A key joins a wave unless it has paged already, and stays in it until its incident ends.
      - record: job_key:streampca_incident_wave:timestamp
        expr: |
          job_key:streampca_incident_wave:timestamp and job_key:streampca_incident_seen:timestamp
          or
          0 * job_key:streampca_incident_recent:timestamp
            + on (job) group_left job:streampca_incident_wave:timestamp
            unless on (job, key)
              ALERTS{alertname="StreampcaSustainedAnomalies", alertstate="firing", wave=""}

      # The labels identify the page, so the feature is looked up for the text alone.
      - alert: StreampcaSustainedAnomalies
        expr: |
          job_key:streampca_incident_seen:timestamp unless job_key:streampca_incident_wave:timestamp
          or
          count_values by (job) ("wave", job_key:streampca_incident_wave:timestamp)
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: |-
            {{ if $labels.wave -}}
              {{ $labels.job }} has incidents that opened together: {{ $value }} still open
              {{- with printf `topk(1, count by (feature) (last_over_time(streampca_incident_open{job=%q, kind!="silent"}[10m])
                and on (job, key) job_key:streampca_incident_wave:timestamp == %s))` $labels.job $labels.wave | query -}}
                , most often in {{ first . | label "feature" }}
              {{- end -}}
            {{ else -}}
              {{ or $labels.key $labels.job }} has an incident
              {{- $open := printf `streampca_incident_open{job=%q, key=%q, kind!="silent"}` $labels.job $labels.key -}}
              {{ with printf "%s or on (job) last_over_time(%s[10m])" $open $open | query -}}
                : {{ first . | label "feature" }} is {{ first . | label "kind" }}
              {{- end -}}
            {{ end }}.
          link: &link |-
            {{ with printf `streampca_incident_open{job=%q, key=%q} or on (job) streampca_ready{job=%q}` $labels.job $labels.key $labels.job | query -}}
              http://{{ first . | label "instance" }}/
              {{- if not $labels.wave }}#incident=latest&key={{ urlquery $labels.key }}{{ end -}}
            {{ end }}
          runbook: docs/alerts.md#streampcasustainedanomalies

      # A silent topic is one alert, StreampcaNoEvents, and not one for each key.
      - alert: StreampcaKeySilent
        expr: |
          max by (job, key) (last_over_time(streampca_incident_open{kind="silent"}[5m])) == 1
            unless on (job) sum by (job) (rate(streampca_events_total[15m])) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ or $labels.key $labels.job }} has stopped sending events."
          link: *link
          runbook: docs/alerts.md#streampcakeysilent

  - name: streampca-data
    rules:
      - record: job_key:streampca_key_last_event_timestamp_seconds:max
        expr: max by (job, key) (last_over_time(streampca_key_last_event_timestamp_seconds[5m]))

      # A worker keeps what it knew of a key whose events now go to another worker's partition.
      # That copy never changes again, so it must not hold an alert open.
      - record: instance_key:streampca_superseded:timestamp
        expr: |
          streampca_key_last_event_timestamp_seconds
            < on (job, key) group_left
          job_key:streampca_key_last_event_timestamp_seconds:max - 900

      - record: job_key:streampca_drift_detected:max
        expr: |
          max by (job, key) (
            last_over_time(streampca_drift_detected[5m])
              unless instance_key:streampca_superseded:timestamp
          )

      # Five keys, or most of a small fleet.
      - record: job:streampca_fleet_drift:sum
        expr: |
          sum by (job) (job_key:streampca_drift_detected:max) >= 5
          or
          sum by (job) (job_key:streampca_drift_detected:max) >= 2
            and avg by (job) (job_key:streampca_drift_detected:max) > 0.5

      - alert: StreampcaDrift
        expr: job_key:streampca_drift_detected:max == 1 unless on (job) job:streampca_fleet_drift:sum
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ or $labels.key $labels.job }} has drifted from its reference."
          runbook: docs/alerts.md#streampcadrift

      - alert: StreampcaFleetDrift
        expr: job:streampca_fleet_drift:sum
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: At least {{ $value }} keys of {{ $labels.job }} have drifted.
          runbook: docs/alerts.md#streampcafleetdrift

      - alert: StreampcaNoEvents
        expr: sum by (job) (rate(streampca_events_total[15m])) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} has scored no event for half an hour."
          runbook: docs/alerts.md#streampcanoevents

      - alert: StreampcaRejects
        expr: |
          sum by (job, reason) (rate(streampca_rejects_total[10m]))
            / on (job) group_left ()
          (
            sum by (job) (rate(streampca_rejects_total[10m]))
              + sum by (job) (rate(streampca_events_total[10m]))
          ) > 0.01
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} rejects {{ $value | humanizePercentage }} of its records as {{ $labels.reason }}."
          runbook: docs/alerts.md#streampcarejects

      - alert: StreampcaLateSamples
        expr: |
          sum by (job) (rate(streampca_late_samples_total[10m]))
            > 0.5 * sum by (job) (rate(streampca_events_total[10m]))
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} leaves {{ $value | humanize }} samples a second out of its rows."
          runbook: docs/alerts.md#streampcalatesamples

      # Every worker with keys must lack it: a disk that few hosts have may be on one worker alone.
      - alert: StreampcaFeatureAbsent
        expr: |
          count by (job, feature) (streampca_feature_absent == 1)
            >= on (job) group_left count by (job) (streampca_keys > 0)
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: No recent event of {{ $labels.job }} has the feature {{ $labels.feature }}.
          runbook: docs/alerts.md#streampcafeatureabsent

      # Only keys that still send: one that sent a few events and left is not stuck.
      - alert: StreampcaWarmUpStuck
        expr: |
          min by (job, key) (
            last_over_time(streampca_warm_up_ratio[5m])
              unless instance_key:streampca_superseded:timestamp
          ) < 1
          and time() - job_key:streampca_key_last_event_timestamp_seconds:max < 6 * 3600
        for: 1d
        labels:
          severity: warning
        annotations:
          summary: "{{ or $labels.key $labels.job }} is still warming up after a day, and raises no alarms."
          runbook: docs/alerts.md#streampcawarmupstuck

  - name: streampca-worker
    rules:
      - alert: StreampcaWorkerDown
        expr: up{job=~".*streampca.*"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Worker {{ $labels.instance }} of {{ $labels.job }} does not answer.
          runbook: docs/alerts.md#streampcaworkerdown

      # Service discovery drops a pod that is gone, which leaves no `up` to be 0.
      - alert: StreampcaNoWorkers
        expr: |
          group by (job) (last_over_time(up{job=~".*streampca.*"}[1d])) unless on (job) up
          or
          absent_over_time(up{job=~".*streampca.*"}[1d])
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Prometheus finds no worker of {{ or $labels.job "streampca" }}.
          runbook: docs/alerts.md#streampcanoworkers

      - alert: StreampcaWorkerNotReady
        expr: streampca_ready == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Worker {{ $labels.instance }} of {{ $labels.job }} is running but cannot score.
          runbook: docs/alerts.md#streampcaworkernotready

      # Over five minutes of work is waiting, and the backlog is hardly shrinking.
      - alert: StreampcaLag
        expr: |
          sum by (job) (streampca_gather_lag) > 300 * sum by (job) (rate(streampca_gathered_samples_total[10m]))
          and sum by (job) (streampca_gather_lag) > 1000
          and sum by (job) (streampca_gather_lag) > 0.9 * sum by (job) (streampca_gather_lag offset 10m)
          or
          sum by (job) (streampca_consumer_lag) > 300 * sum by (job) (rate(streampca_events_total[10m]))
          and sum by (job) (streampca_consumer_lag) > 1000
          and sum by (job) (streampca_consumer_lag) > 0.9 * sum by (job) (streampca_consumer_lag offset 10m)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} is {{ $value | humanize }} records behind and not catching up."
          runbook: docs/alerts.md#streampcalag

      - alert: StreampcaCheckpointStale
        expr: |
          time() - streampca_last_checkpoint_timestamp_seconds
            > 300 + 3 * streampca_checkpoint_interval_seconds
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Worker {{ $labels.instance }} of {{ $labels.job }} has stopped saving its state.
          runbook: docs/alerts.md#streampcacheckpointstale

      # A gap is usually found at start-up, before the first scrape, where increase() cannot see it.
      - alert: StreampcaInputGap
        expr: |
          increase(streampca_gaps_total[1h]) > 0
          or
          streampca_gaps_total > 0 unless streampca_gaps_total offset 1h
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Records of {{ $labels.job }} were deleted before they were scored.
          runbook: docs/alerts.md#streampcainputgap

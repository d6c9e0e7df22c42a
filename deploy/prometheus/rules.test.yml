# promtool test rules deploy/prometheus/rules.test.yml
# Each test has series that must fire beside series that must not: only the listed alerts may fire.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: an incident pages once, through a restart and a change of blame, and resolves at once
    interval: 1m
    input_series:
      - {series: 'streampca_partitions{job="j",instance="a"}', values: 1x5 stale _ _ 1x20}
      - {series: 'streampca_consumer_lag{job="j",instance="a",partition="0"}', values: 1x5 stale _ _ 1x20}
      - {series: 'streampca_ready{job="j",instance="a"}', values: 1x5 stale _ _ 1x20}
      - {series: 'streampca_incident_open{job="j",instance="a",key="web 1",feature="cpu",kind="unusual"}', values: _ 1x4 stale}
      - {series: 'streampca_incident_open{job="j",instance="b",key="web 1",feature="mem",kind="stuck"}', values: _x10 1x3 stale}
      - {series: 'streampca_incident_open{job="j",instance="a",key="frozen",feature="cpu",kind="unusual"}', values: 0x20}
      - {series: 'streampca_incident_open{job="j",instance="a",key="gone",feature="",kind="silent"}', values: 1x20}
    alert_rule_test:
      - {alertname: StreampcaSustainedAnomalies, eval_time: 1m}
      - alertname: StreampcaSustainedAnomalies
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, key: web 1}
            exp_annotations:
              summary: "web 1 has an incident: cpu is unusual."
              link: http://a/#incident=latest&key=web+1
              runbook: docs/alerts.md#streampcasustainedanomalies
      - alertname: StreampcaSustainedAnomalies
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, key: web 1}
            exp_annotations:
              summary: "web 1 has an incident: cpu is unusual."
              link: http://a/#incident=latest&key=web+1
              runbook: docs/alerts.md#streampcasustainedanomalies
      - alertname: StreampcaSustainedAnomalies
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, key: web 1}
            exp_annotations:
              summary: "web 1 has an incident: mem is stuck."
              link: http://b/#incident=latest&key=web+1
              runbook: docs/alerts.md#streampcasustainedanomalies
      - {alertname: StreampcaSustainedAnomalies, eval_time: 14m}

  - name: the partitions of a stream without a key are one page
    interval: 1m
    input_series:
      - {series: 'streampca_incident_open{job="j",instance="a",feature="cpu",kind="unusual"}', values: 1x5}
      - {series: 'streampca_incident_open{job="j",instance="a",partition="1",feature="cpu",kind="unusual"}', values: 1x5}
      - {series: 'streampca_incident_open{job="j",instance="a",partition="2",feature="cpu",kind="unusual"}', values: 1x5}
      - {series: 'streampca_incident_open{job="j",instance="a",partition="3",feature="cpu",kind="unusual"}', values: 1x5}
      - {series: 'streampca_incident_open{job="j",instance="a",partition="4",feature="cpu",kind="unusual"}', values: 1x5}
    alert_rule_test:
      - alertname: StreampcaSustainedAnomalies
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: j}
            exp_annotations:
              summary: "j has an incident: cpu is unusual."
              link: http://a/#incident=latest&key=
              runbook: docs/alerts.md#streampcasustainedanomalies

  - name: keys that open together are one page to the last of them, and hide no other
    interval: 1m
    input_series:
      - {series: 'streampca_partitions{job="j",instance="a"}', values: 1x70}
      - {series: 'streampca_consumer_lag{job="j",instance="a",partition="0"}', values: 1x70}
      - {series: 'streampca_ready{job="j",instance="a"}', values: 1x70}
      - {series: 'streampca_incident_open{job="j",instance="a",key="before",feature="cpu",kind="unusual"}', values: 1x30 stale}
      - {series: 'streampca_incident_open{job="j",instance="a",key="w1",feature="cpu",kind="unusual"}', values: _x20 1x40}
      - {series: 'streampca_incident_open{job="j",instance="a",key="w2",feature="cpu",kind="unusual"}', values: _x20 1x9 stale}
      - {series: 'streampca_incident_open{job="j",instance="a",key="w3",feature="cpu",kind="unusual"}', values: _x21 1x9 stale}
      - {series: 'streampca_incident_open{job="j",instance="a",key="w4",feature="cpu",kind="unusual"}', values: _x21 1x9 stale}
      - {series: 'streampca_incident_open{job="j",instance="a",key="w5",feature="mem",kind="unusual"}', values: _x21 1x9 stale}
      - {series: 'streampca_incident_open{job="j",instance="a",key="w6",feature="cpu",kind="unusual"}', values: _x26 1x4 stale}
      - {series: 'streampca_incident_open{job="j",instance="a",key="after",feature="cpu",kind="unusual"}', values: _x40 1x4 stale}
      - {series: 'streampca_incident_open{job="j",instance="a",key="x1",feature="disk",kind="unusual"}', values: _x50 1x9}
      - {series: 'streampca_incident_open{job="j",instance="a",key="x2",feature="disk",kind="unusual"}', values: _x50 1x9}
      - {series: 'streampca_incident_open{job="j",instance="a",key="x3",feature="disk",kind="unusual"}', values: _x50 1x9}
      - {series: 'streampca_incident_open{job="j",instance="a",key="x4",feature="disk",kind="unusual"}', values: _x50 1x9}
      - {series: 'streampca_incident_open{job="j",instance="a",key="x5",feature="disk",kind="unusual"}', values: _x50 1x9}
    alert_rule_test:
      - alertname: StreampcaSustainedAnomalies
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, key: before}
            exp_annotations:
              summary: "before has an incident: cpu is unusual."
              link: http://a/#incident=latest&key=before
              runbook: docs/alerts.md#streampcasustainedanomalies
      - alertname: StreampcaSustainedAnomalies
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, key: before}
            exp_annotations:
              summary: "before has an incident: cpu is unusual."
              link: http://a/#incident=latest&key=before
              runbook: docs/alerts.md#streampcasustainedanomalies
          - exp_labels: {severity: critical, job: j, wave: "1200"}
            exp_annotations:
              summary: "j has incidents that opened together: 6 still open, most often in cpu."
              link: http://a/
              runbook: docs/alerts.md#streampcasustainedanomalies
      - alertname: StreampcaSustainedAnomalies
        eval_time: 42m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, wave: "1200"}
            exp_annotations:
              summary: "j has incidents that opened together: 1 still open, most often in cpu."
              link: http://a/
              runbook: docs/alerts.md#streampcasustainedanomalies
          - exp_labels: {severity: critical, job: j, key: after}
            exp_annotations:
              summary: "after has an incident: cpu is unusual."
              link: http://a/#incident=latest&key=after
              runbook: docs/alerts.md#streampcasustainedanomalies
      - alertname: StreampcaSustainedAnomalies
        eval_time: 52m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, wave: "1200"}
            exp_annotations:
              summary: "j has incidents that opened together: 1 still open, most often in cpu."
              link: http://a/
              runbook: docs/alerts.md#streampcasustainedanomalies
          - exp_labels: {severity: critical, job: j, wave: "3000"}
            exp_annotations:
              summary: "j has incidents that opened together: 5 still open, most often in disk."
              link: http://a/
              runbook: docs/alerts.md#streampcasustainedanomalies

  - name: most of a small fleet is one page
    interval: 1m
    input_series:
      - {series: 'streampca_partitions{job="j",instance="a"}', values: 1x5}
      - {series: 'streampca_consumer_lag{job="j",instance="a",partition="0"}', values: 1x5}
      - {series: 'streampca_ready{job="j",instance="a"}', values: 1x5}
      - {series: 'streampca_keys{job="j",instance="a"}', values: 4x5}
      - {series: 'streampca_incident_open{job="j",instance="a",key="a",feature="cpu",kind="unusual"}', values: _ 1x4}
      - {series: 'streampca_incident_open{job="j",instance="a",key="b",feature="cpu",kind="unusual"}', values: _ 1x4}
      - {series: 'streampca_incident_open{job="j",instance="a",key="c",feature="cpu",kind="unusual"}', values: _ 1x4}
    alert_rule_test:
      - alertname: StreampcaSustainedAnomalies
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, wave: "60"}
            exp_annotations:
              summary: "j has incidents that opened together: 3 still open, most often in cpu."
              link: http://a/
              runbook: docs/alerts.md#streampcasustainedanomalies

  - name: one key's drift is one ticket, even across a restart, and so is a fleet's
    interval: 1m
    input_series:
      - {series: 'streampca_drift_detected{job="j",instance="a",key="first"}', values: 1x10 stale _ 1x47}
      - {series: 'streampca_drift_detected{job="j",instance="b",key="first"}', values: 1x10 stale _ 1x47}
      - {series: 'streampca_drift_detected{job="j",instance="a",key="second"}', values: 0x20 1x40}
      - {series: 'streampca_drift_detected{job="j",instance="b",key="third"}', values: 0x20 1x40}
    alert_rule_test:
      - {alertname: StreampcaFleetDrift, eval_time: 20m}
      - alertname: StreampcaDrift
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, key: first}
            exp_annotations:
              summary: first has drifted from its reference.
              runbook: docs/alerts.md#streampcadrift
      - {alertname: StreampcaDrift, eval_time: 40m}
      - alertname: StreampcaFleetDrift
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: j}
            exp_annotations:
              summary: At least 3 keys of j have drifted.
              runbook: docs/alerts.md#streampcafleetdrift

  - name: a key falls silent, and another has moved to another worker
    interval: 1m
    input_series:
      - {series: 'streampca_incident_open{job="j",instance="a",key="gone",feature="",kind="silent"}', values: 1x60}
      - {series: 'streampca_key_last_event_timestamp_seconds{job="j",instance="a",key="moved"}', values: 0x60}
      - {series: 'streampca_key_last_event_timestamp_seconds{job="j",instance="b",key="moved"}', values: 0+60x60}
      - {series: 'streampca_drift_detected{job="j",instance="a",key="moved"}', values: 1x60}
      - {series: 'streampca_drift_detected{job="j",instance="b",key="moved"}', values: 0x60}
    alert_rule_test:
      - {alertname: StreampcaKeySilent, eval_time: 5m}
      - {alertname: StreampcaDrift, eval_time: 40m}
      - alertname: StreampcaKeySilent
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, key: gone}
            exp_annotations:
              summary: gone has stopped sending events.
              link: http://a/#incident=latest&key=gone
              runbook: docs/alerts.md#streampcakeysilent

  - name: a silent topic is one alert, and a spare worker is none
    interval: 1m
    input_series:
      - {series: 'streampca_events_total{job="j",instance="a"}', values: 0+100x30 3000x40}
      - {series: 'streampca_events_total{job="j",instance="spare"}', values: 0x70}
      - {series: 'streampca_incident_open{job="j",instance="a",key="k",kind="silent"}', values: _x45 1x25}
    alert_rule_test:
      - {alertname: StreampcaNoEvents, eval_time: 30m}
      - {alertname: StreampcaKeySilent, eval_time: 70m}
      - alertname: StreampcaNoEvents
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, job: j}
            exp_annotations:
              summary: j has scored no event for half an hour.
              runbook: docs/alerts.md#streampcanoevents

  - name: many rejects and an absent feature
    interval: 1m
    input_series:
      - {series: 'streampca_events_total{job="j"}', values: 0+899x40}
      - {series: 'streampca_rejects_total{job="j",reason="malformed"}', values: 0+100x40}
      - {series: 'streampca_rejects_total{job="j",reason="rare"}', values: 0+1x40}
      - {series: 'streampca_keys{job="j",instance="a"}', values: 5x40}
      - {series: 'streampca_keys{job="j",instance="b"}', values: 5x40}
      - {series: 'streampca_keys{job="j",instance="spare"}', values: 0x40}
      - {series: 'streampca_feature_absent{job="j",instance="a",feature="cpu"}', values: 1x40}
      - {series: 'streampca_feature_absent{job="j",instance="b",feature="cpu"}', values: 1x40}
      - {series: 'streampca_feature_absent{job="j",instance="a",feature="back"}', values: 1x10 stale}
      - {series: 'streampca_feature_absent{job="j",instance="b",feature="back"}', values: 1x10 stale}
      - {series: 'streampca_feature_absent{job="j",instance="a",feature="on-b-only"}', values: 1x40}
    alert_rule_test:
      - {alertname: StreampcaRejects, eval_time: 10m}
      - alertname: StreampcaRejects
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, reason: malformed}
            exp_annotations:
              summary: j rejects 10% of its records as malformed.
              runbook: docs/alerts.md#streampcarejects
      - {alertname: StreampcaFeatureAbsent, eval_time: 10m}
      - alertname: StreampcaFeatureAbsent
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, feature: cpu}
            exp_annotations:
              summary: No recent event of j has the feature cpu.
              runbook: docs/alerts.md#streampcafeatureabsent

  - name: samples that miss their rows are reported when they are more than a few
    interval: 1m
    input_series:
      - {series: 'streampca_events_total{job="j"}', values: 0+600x40}
      - {series: 'streampca_late_samples_total{job="j"}', values: 0+600x40}
      - {series: 'streampca_events_total{job="few"}', values: 0+600x40}
      - {series: 'streampca_late_samples_total{job="few"}', values: 0+6x40}
    alert_rule_test:
      - {alertname: StreampcaLateSamples, eval_time: 20m}
      - alertname: StreampcaLateSamples
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: j}
            exp_annotations:
              summary: j leaves 10 samples a second out of its rows.
              runbook: docs/alerts.md#streampcalatesamples

  - name: warm-up is stuck only for a key that still sends
    interval: 5m
    input_series:
      - {series: 'streampca_warm_up_ratio{job="j",key="stuck"}', values: 0.2x300}
      - {series: 'streampca_key_last_event_timestamp_seconds{job="j",key="stuck"}', values: 0+300x300}
      - {series: 'streampca_warm_up_ratio{job="j",key="done"}', values: 0.5x100 1x200}
      - {series: 'streampca_key_last_event_timestamp_seconds{job="j",key="done"}', values: 0+300x300}
      - {series: 'streampca_warm_up_ratio{job="j",key="left"}', values: 0.2x300}
      - {series: 'streampca_key_last_event_timestamp_seconds{job="j",key="left"}', values: 0x300}
    alert_rule_test:
      - {alertname: StreampcaWarmUpStuck, eval_time: 23h}
      - alertname: StreampcaWarmUpStuck
        eval_time: 24h30m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, key: stuck}
            exp_annotations:
              summary: stuck is still warming up after a day, and raises no alarms.
              runbook: docs/alerts.md#streampcawarmupstuck

  - name: workers go down, restart, are scaled in and vanish
    interval: 1m
    input_series:
      - {series: 'up{job="streampca",instance="down"}', values: 1x5 0x20}
      - {series: 'up{job="streampca",instance="restarted"}', values: 1x5 0 0 1x20}
      - {series: 'up{job="streampca",instance="scaled-in"}', values: 1x5 stale}
      - {series: 'up{job="streampca-orders",instance="last"}', values: 1x5 stale}
      - {series: 'up{job="other",instance="down"}', values: 0x25}
    alert_rule_test:
      - {alertname: StreampcaWorkerDown, eval_time: 8m}
      - alertname: StreampcaWorkerDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: streampca, instance: down}
            exp_annotations:
              summary: Worker down of streampca does not answer.
              runbook: docs/alerts.md#streampcaworkerdown
      - {alertname: StreampcaNoWorkers, eval_time: 8m}
      - alertname: StreampcaNoWorkers
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: streampca-orders}
            exp_annotations:
              summary: Prometheus finds no worker of streampca-orders.
              runbook: docs/alerts.md#streampcanoworkers

  - name: no worker was ever found
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x10}
    alert_rule_test:
      - alertname: StreampcaNoWorkers
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Prometheus finds no worker of streampca.
              runbook: docs/alerts.md#streampcanoworkers

  - name: one worker is cut off, and another is only slow to restore and seldom saves
    interval: 1m
    input_series:
      - {series: 'streampca_ready{job="j",instance="cut-off"}', values: 0x20}
      - {series: 'streampca_ready{job="j",instance="fine"}', values: 0x3 1x17}
      - {series: 'streampca_last_checkpoint_timestamp_seconds{job="j",instance="cut-off"}', values: 0x20}
      - {series: 'streampca_last_checkpoint_timestamp_seconds{job="j",instance="fine"}', values: 0x20}
      - {series: 'streampca_checkpoint_interval_seconds{job="j",instance="cut-off"}', values: 100x20}
      - {series: 'streampca_checkpoint_interval_seconds{job="j",instance="fine"}', values: 1800x20}
    alert_rule_test:
      - {alertname: StreampcaWorkerNotReady, eval_time: 3m}
      - alertname: StreampcaWorkerNotReady
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, instance: cut-off}
            exp_annotations:
              summary: Worker cut-off of j is running but cannot score.
              runbook: docs/alerts.md#streampcaworkernotready
      - {alertname: StreampcaCheckpointStale, eval_time: 10m}
      - alertname: StreampcaCheckpointStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, instance: cut-off}
            exp_annotations:
              summary: Worker cut-off of j has stopped saving its state.
              runbook: docs/alerts.md#streampcacheckpointstale

  - name: lag is judged by the time that it takes to clear, and by its direction
    interval: 1m
    input_series:
      - {series: 'streampca_consumer_lag{job="behind",partition="0"}', values: 10000+1000x40}
      - {series: 'streampca_events_total{job="behind"}', values: 0+600x40}
      - {series: 'streampca_consumer_lag{job="catching-up",partition="0"}', values: 90000-2000x40}
      - {series: 'streampca_events_total{job="catching-up"}', values: 0+600x40}
      - {series: 'streampca_gather_lag{job="gathering",topic="t",partition="0"}', values: 20000+1000x40}
      - {series: 'streampca_gathered_samples_total{job="gathering"}', values: 0+600x40}
      - {series: 'streampca_consumer_lag{job="fast",partition="0"}', values: 50000x40}
      - {series: 'streampca_events_total{job="fast"}', values: 0+6000000x40}
    alert_rule_test:
      - {alertname: StreampcaLag, eval_time: 20m}
      - alertname: StreampcaLag
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: behind}
            exp_annotations:
              summary: behind is 40k records behind and not catching up.
              runbook: docs/alerts.md#streampcalag
          - exp_labels: {severity: warning, job: gathering}
            exp_annotations:
              summary: gathering is 50k records behind and not catching up.
              runbook: docs/alerts.md#streampcalag

  - name: a gap found at start-up, or later, is reported for an hour
    interval: 1m
    input_series:
      - {series: 'streampca_gaps_total{job="j",instance="at-start"}', values: 1x100}
      - {series: 'streampca_gaps_total{job="j",instance="later"}', values: 0x80 1x20}
    alert_rule_test:
      - alertname: StreampcaInputGap
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, instance: at-start}
            exp_annotations: &gap
              summary: Records of j were deleted before they were scored.
              runbook: docs/alerts.md#streampcainputgap
      - {alertname: StreampcaInputGap, eval_time: 70m}
      - alertname: StreampcaInputGap
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, instance: later}
            exp_annotations: *gap

# For promtool test rules: each alert is quiet at one time, and fires at another.
rule_files: [../../deploy/prometheus/reachwire.rules.yaml]
tests:
  - name: critical, and UNKNOWN is not worse
    interval: 1m
    input_series:
      - series: 'ib_health_check_status{check="link",host="gpu01"}'
        values: 0 0 2 2 2
      - series: 'ib_health_check_status{check="gids",host="gpu01"}'
        values: 3x4
    alert_rule_test:
      - {alertname: RDMAHealthCritical, eval_time: 2m}
      - alertname: RDMAHealthCritical
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, host: gpu01, check: link}
            exp_annotations:
              summary: gpu01 fails the link check; reachwire health says why
  - name: a warning that lasts
    interval: 1m
    input_series:
      - series: 'ib_health_check_status{check="counters",host="gpu01"}'
        values: 1 0 0 0 0 0 0 1x6
    alert_rule_test:
      - {alertname: RDMAHealthWarning, eval_time: 6m}
      - alertname: RDMAHealthWarning
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, host: gpu01, check: counters}
            exp_annotations:
              summary: gpu01 has a warning from the counters check
  - name: unknown
    interval: 1m
    input_series:
      - series: 'ib_health_check_status{check="sm",host="gpu01"}'
        values: 3x20
    alert_rule_test:
      - {alertname: RDMAHealthUnknown, eval_time: 10m}
      - alertname: RDMAHealthUnknown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, host: gpu01, check: sm}
            exp_annotations:
              summary: gpu01 lacks the facts for the sm check
  - name: port down
    interval: 1m
    input_series:
      - series: 'ib_port_state{device="mlx5_0",port="1",host="gpu01"}'
        values: 4 4 4 1 1 1
    alert_rule_test:
      - {alertname: RDMAPortDown, eval_time: 2m}
      - alertname: RDMAPortDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, host: gpu01, device: mlx5_0, port: "1"}
            exp_annotations:
              summary: gpu01 mlx5_0:1 is not active
  - name: old errors and a reset are quiet, and a trickle is not
    interval: 1m
    input_series:
      - series: 'ib_port_state{device="mlx5_0",port="1",host="gpu01"}'
        values: 4x70
      - series: 'ib_port_rcv_errors_total{device="mlx5_0",port="1",host="gpu01"}'
        values: 500x20 0x19 1+1x29
    alert_rule_test:
      - {alertname: RDMAPortLosingPackets, eval_time: 40m}
      - alertname: RDMAPortLosingPackets
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, host: gpu01, device: mlx5_0, port: "1"}
            exp_annotations:
              summary: gpu01 mlx5_0:1 is up, but keeps receiving errors
  - name: saturated
    interval: 1m
    input_series:
      - series: 'ib_port_saturated{counter="link_downed",device="mlx5_0",port="1",host="gpu01"}'
        values: 0x6 1x6
    alert_rule_test:
      - {alertname: RDMACounterSaturated, eval_time: 6m}
      - alertname: RDMACounterSaturated
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, host: gpu01, device: mlx5_0, port: "1", counter: link_downed}
            exp_annotations:
              summary: gpu01 mlx5_0:1 link_downed is full; reset it with perfquery -R
  - name: one failover is not flapping
    interval: 1m
    input_series:
      - series: 'ib_port_sm_changes_total{job="ib",device="mlx5_0",port="1",host="gpu01"}'
        values: 0x11 1x11 2 3 4 4
    alert_rule_test:
      - {alertname: RDMASubnetManagerFlapping, eval_time: 15m}
      - alertname: RDMASubnetManagerFlapping
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: warning, job: ib}
            exp_annotations:
              summary: The master subnet manager has changed 3 times in 10 minutes
  - name: stale
    interval: 1m
    input_series:
      - series: 'ib_health_sample_timestamp_seconds{host="gpu01"}'
        values: 0+60x9 600x10
    alert_rule_test:
      - {alertname: RDMAMonitorStale, eval_time: 12m}
      - alertname: RDMAMonitorStale
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, host: gpu01}
            exp_annotations:
              summary: The monitor on gpu01 has taken no sample for 5 minutes
  - name: gone, where another exporter is not ours
    interval: 1m
    input_series:
      - series: 'ib_health_status{job="ib",instance="a",host="gpu01"}'
        values: 0 0 0 stale
      - series: 'up{job="ib",instance="a"}'
        values: 1 1 1 0x10
      - series: 'up{job="node",instance="b"}'
        values: 0x13
    alert_rule_test:
      - {alertname: RDMAMonitorGone, eval_time: 6m}
      - alertname: RDMAMonitorGone
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: ib, instance: a}
            exp_annotations:
              summary: The monitor at a does not answer
  - name: a monitor that sends OTLP falls silent, and a scraped one is taken out of the targets
    interval: 1m
    input_series:
      - series: 'ib_health_status{job="reachwire",instance="gpu01",host="gpu01"}'
        values: 0x3
      - series: 'ib_health_status{job="ib",instance="b",host="gpu02"}'
        values: 0x3
      - series: 'up{job="ib",instance="b"}'
        values: 1x3
    alert_rule_test:
      - {alertname: RDMAMonitorStale, eval_time: 7m}
      - alertname: RDMAMonitorStale
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: reachwire, instance: gpu01, host: gpu01}
            exp_annotations:
              summary: The monitor on gpu01 has taken no sample for 5 minutes

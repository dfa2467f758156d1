# Alerts on the metrics of "reachwire monitor". Limits on counters belong in its
# manifest, so that these alerts and a health check before a job agree.
# The rules serve both ways in: a scrape, and OTLP, where counters arrive as rates.
groups:
  - name: reachwire
    rules:
      - alert: RDMAHealthCritical
        expr: ib_health_check_status == 2
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.host }} fails the {{ $labels.check }} check; reachwire health says why"
      - alert: RDMAHealthWarning
        expr: ib_health_check_status == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }} has a warning from the {{ $labels.check }} check"
      - alert: RDMAHealthUnknown
        expr: ib_health_check_status == 3
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }} lacks the facts for the {{ $labels.check }} check"
      - alert: RDMAPortDown
        expr: ib_port_state != 4
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.host }} {{ $labels.device }}:{{ $labels.port }} is not active"
      - alert: RDMAPortLosingPackets
        expr: >-
          (increase(ib_port_rcv_errors_total[10m]) > 0 or increase(ib_port_symbol_error_total[10m]) > 0
          or max_over_time(ib_port_rcv_errors_rate_per_second[10m]) > 0
          or max_over_time(ib_port_symbol_error_rate_per_second[10m]) > 0)
          and ib_port_state == 4
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }} {{ $labels.device }}:{{ $labels.port }} is up, but keeps receiving errors"
      - alert: RDMACounterSaturated
        # A full port_xmit_wait only says that there was congestion at some time.
        expr: ib_port_saturated{counter!="port_xmit_wait"} == 1 or ib_port_counter_saturated{counter!="port_xmit_wait"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }} {{ $labels.device }}:{{ $labels.port }} {{ $labels.counter }} is full; reset it with perfquery -R"
      - alert: RDMASubnetManagerFlapping
        # Every port sees the same subnet manager change: one alert is enough.
        expr: max by (job) (ib_port_sm_changes_total - ib_port_sm_changes_total offset 10m) >= 3
        labels:
          severity: warning
        annotations:
          summary: "The master subnet manager has changed {{ $value }} times in 10 minutes"
      - alert: RDMAMonitorStale
        # What is sent by OTLP has no "up", and its series end 5 minutes after their last sample.
        expr: >-
          time() - ib_health_sample_timestamp_seconds > 300
          or (present_over_time(ib_health_status[1d]) unless ib_health_status
          unless on (job, instance) present_over_time(up[1d]))
        labels:
          severity: warning
        annotations:
          summary: "The monitor on {{ $labels.host }} has taken no sample for 5 minutes"
      - alert: RDMAMonitorGone
        expr: up == 0 and on (job, instance) present_over_time(ib_health_status[1d])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The monitor at {{ $labels.instance }} does not answer"

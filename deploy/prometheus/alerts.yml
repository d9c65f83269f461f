# Alerts on the metrics of `blackwell-cts --metrics`. Name this file in Prometheus's rule_files.
groups:
  - name: blackwell-cts
    rules:
      # The next run replaces the metrics, so this looks back an hour.
      - alert: GpuAtFault
        expr: |
          max_over_time(blackwell_cts_gpu_verdict{verdict="FAIL"}[1h]) == 1
          and on (node, uuid) max_over_time(blackwell_cts_gpu_drain[1h]) == 1
        labels: {severity: critical}
        annotations:
          summary: "Drain {{ $labels.node }}, and {{ $labels.action }} {{ $labels.uuid }}"

      # Use it to inhibit or reroute GpuAtFault for the same node, once you have seen that one arrive.
      - alert: GpuDefectWasPlanted
        expr: max_over_time(blackwell_cts_planted[1h]) == 1
        labels: {severity: info}
        annotations:
          summary: "A run on {{ $labels.node }} had a planted defect, and says nothing of the hardware"

      # The host, the driver or the suite needs a look, or the run was killed. A run that is under way is INCOMPLETE
      # too, so keep `for` above your longest soak.
      - alert: GpuCheckNotPassing
        expr: blackwell_cts_exit_code != 0 unless on (node) blackwell_cts_drain == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "The check of {{ $labels.node }} gives exit code {{ $value }}. No GPU is blamed"

      - alert: GpuCheckStale
        expr: time() - blackwell_cts_start_time_seconds > 7 * 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has not been checked for a week"

      # Rates are compared within a product and a driver, with the margin of `blackwell-cts compare`.
      - record: blackwell_cts:gpu_rate:comparable
        expr: |
          blackwell_cts_gpu_rate * on (node, uuid) group_left (product, driver) blackwell_cts_gpu_info
          unless on (node, uuid) blackwell_cts_gpu_shared == 1
          unless on (node) blackwell_cts_planted == 1
      - alert: GpuSlow
        expr: |
          blackwell_cts:gpu_rate:comparable < on (product, driver, figure) group_left ()
          0.85 * quantile by (product, driver, figure) (0.5, blackwell_cts:gpu_rate:comparable)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.uuid }} of {{ $labels.node }} is over 15% below the median in {{ $labels.figure }}"

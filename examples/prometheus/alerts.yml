groups:
  - name: gputape
    rules:
      - alert: GpuLost
        expr: gputape_gpu_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: GPU {{ $labels.gpu }} on {{ $labels.host }} gives no readings
          description: It is off the bus, or its driver hangs. See `gputape doctor` and dmesg there.

      - alert: JobHung
        # No `for`: the recorder has already waited as long as --hang-after says.
        expr: max by (host) (gputape_job_hung) == 1
        labels:
          severity: critical
        annotations:
          summary: A job on {{ $labels.host }} hangs
          description: Its warning and `gputape stacks TAPE` show where each rank stands.

      - alert: GpuMemoryHeldWhileIdle
        # A share of the time, not a last reading, so that work between two scrapes counts.
        expr: |
          rate(gputape_gpu_busy_seconds_total[5m]) < 0.01
          and gputape_gpu_memory_used_bytes > 2 * 1024 * 1024 * 1024
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: GPU {{ $labels.gpu }} on {{ $labels.host }} holds memory and does no work
          description: A job may hang, or a notebook was left open. `gputape status` names its process.

      - alert: GpuThrottledForHeat
        expr: rate(gputape_gpu_thermal_throttled_seconds_total[5m]) > 0.2
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: GPU {{ $labels.gpu }} on {{ $labels.host }} is slowed down for heat
          description: It was throttled {{ $value | humanizePercentage }} of the time. Check its cooling.

      - alert: GpuThrottledForPower
        # A healthy GPU under full load sits at its cap, so its clock must have fallen too.
        expr: |
          rate(gputape_gpu_power_throttled_seconds_total[5m]) > 0.5
          and avg_over_time(gputape_gpu_sm_clock_hertz[5m])
            < 0.75 * max_over_time(gputape_gpu_sm_clock_hertz[1d])
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: GPU {{ $labels.gpu }} on {{ $labels.host }} is slowed down for power
          description: Its clock is over a quarter below its best of the day. Check its limit and supply.

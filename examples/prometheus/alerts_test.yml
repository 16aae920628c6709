# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a GPU that stays silent is lost, and one that comes back is not
    interval: 1m
    input_series:
      - {series: 'gputape_gpu_up{host="n",gpu="0"}', values: 1 1 0x10}
      - {series: 'gputape_gpu_up{host="n",gpu="1"}', values: 1 1 0 1x10}
    alert_rule_test:
      - {eval_time: 3m, alertname: GpuLost}
      - eval_time: 5m
        alertname: GpuLost
        exp_alerts:
          - exp_labels: {severity: critical, host: n, gpu: "0"}
            exp_annotations:
              summary: GPU 0 on n gives no readings
              description: It is off the bus, or its driver hangs. See `gputape doctor` and dmesg there.

  - name: a host with hung ranks has one alert, until the job goes on or ends
    interval: 1m
    input_series:
      - {series: 'gputape_job_hung{host="n",rank="0"}', values: 0 0 1 1 0 0}
      - {series: 'gputape_job_hung{host="n",rank="1"}', values: 0 0 1 1 stale}
      - {series: 'gputape_job_hung{host="m"}', values: 0x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: JobHung}
      - eval_time: 2m
        alertname: JobHung
        exp_alerts:
          - exp_labels: {severity: critical, host: n}
            exp_annotations:
              summary: A job on n hangs
              description: Its warning and `gputape stacks TAPE` show where each rank stands.
      - {eval_time: 4m, alertname: JobHung}

  - name: memory held while idle, but not by a busy or an empty GPU
    interval: 1m
    input_series:
      - {series: 'gputape_gpu_busy_seconds_total{host="n",gpu="0"}', values: 100x60}
      - {series: 'gputape_gpu_memory_used_bytes{host="n",gpu="0"}', values: 40000000000x60}
      - {series: 'gputape_gpu_busy_seconds_total{host="n",gpu="1"}', values: 0+3x60}
      - {series: 'gputape_gpu_memory_used_bytes{host="n",gpu="1"}', values: 40000000000x60}
      - {series: 'gputape_gpu_busy_seconds_total{host="n",gpu="2"}', values: 0x60}
      - {series: 'gputape_gpu_memory_used_bytes{host="n",gpu="2"}', values: 500000000x60}
    alert_rule_test:
      - {eval_time: 20m, alertname: GpuMemoryHeldWhileIdle}
      - eval_time: 40m
        alertname: GpuMemoryHeldWhileIdle
        exp_alerts:
          - exp_labels: {severity: warning, host: n, gpu: "0"}
            exp_annotations:
              summary: GPU 0 on n holds memory and does no work
              description: A job may hang, or a notebook was left open. `gputape status` names its process.

  - name: lasting heat, but not a moment of it
    interval: 1m
    input_series:
      - {series: 'gputape_gpu_thermal_throttled_seconds_total{host="n",gpu="0"}', values: 0+30x30}
      - {series: 'gputape_gpu_thermal_throttled_seconds_total{host="n",gpu="1"}', values: 0+1x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: GpuThrottledForHeat
        exp_alerts:
          - exp_labels: {severity: warning, host: n, gpu: "0"}
            exp_annotations:
              summary: GPU 0 on n is slowed down for heat
              description: It was throttled 50% of the time. Check its cooling.

  - name: a power cap that costs clock, but not one that a full load merely touches
    interval: 1m
    input_series:
      - {series: 'gputape_gpu_power_throttled_seconds_total{host="n",gpu="0"}', values: 0+60x30}
      - {series: 'gputape_gpu_sm_clock_hertz{host="n",gpu="0"}', values: 1980000000 1100000000x30}
      - {series: 'gputape_gpu_power_throttled_seconds_total{host="n",gpu="1"}', values: 0+60x30}
      - {series: 'gputape_gpu_sm_clock_hertz{host="n",gpu="1"}', values: 1980000000 1850000000x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: GpuThrottledForPower
        exp_alerts:
          - exp_labels: {severity: warning, host: n, gpu: "0"}
            exp_annotations:
              summary: GPU 0 on n is slowed down for power
              description: Its clock is over a quarter below its best of the day. Check its limit and supply.

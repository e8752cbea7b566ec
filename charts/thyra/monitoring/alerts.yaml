# Prometheus alert rules. The chart ships them as a PrometheusRule, with the job named after its own metrics Service.
groups:
  - name: thyra
    rules:
      - alert: ThyraDown
        expr: absent(up{job="thyra-svc-metrics"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of Thyra answers.
          description: Writes that a policy with failurePolicy Fail matches are refused. See "Recover from an outage" in docs/install.md.
      - alert: ThyraLostApiServer
        expr: thyra_api_contact_age_seconds{job="thyra-svc-metrics"} > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not reached the API server for {{ $value | humanizeDuration }}."
          description: It does not see changes of policies. Its log gives the cause.
      - alert: ThyraPolicyInvalid
        expr: max without (instance, pod, worker) (thyra_policy_invalid{job="thyra-svc-metrics"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A stored policy or exception is invalid.
          description: Its status says why. Until it is mended, its broken rules are errors for whatever they match.
      - alert: ThyraRefusingReviews
        expr: sum by (status) (rate(thyra_http_refusals_total{job="thyra-svc-metrics"}[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Thyra answers {{ $value | humanize }} requests a second with {{ $labels.status }} and no verdict."
          description: For 429, add replicas. For 403, the caller is not trusted. For 500, read the log.
      - alert: ThyraSlowReviews
        expr: histogram_quantile(0.99, sum by (le) (rate(kyverno_admission_review_duration_seconds_bucket{job="thyra-svc-metrics"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One review in a hundred takes more than a second.
          description: The dashboard's panel of the slowest rules shows which policy waits.
      - alert: ThyraRuleErrors
        expr: sum by (policy_name) (rate(kyverno_policy_results_total{job="thyra-svc-metrics", rule_result="error"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The policy {{ $labels.policy_name }} keeps ending in an error."
          description: Under failurePolicy Fail each error denies a request. The policy's Events give the cause.
      - alert: ThyraWorkWaiting
        expr: sum by (queue) (rate(thyra_queue_retries_total{job="thyra-svc-metrics"}[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Work in the queue {{ $labels.queue }} has kept failing for half an hour."
          description: "`kubectl get ur` in Thyra's namespace lists waiting work, and each status says why. Often a right is missing."

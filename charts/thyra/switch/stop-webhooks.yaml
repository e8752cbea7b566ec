# Values for Kyverno's chart. No object fits this selector, so the API server stops calling Kyverno about resources,
# and Kyverno can then stop without failing a request. See docs/switch.md.
thyraHandover: true
config:
  webhooks:
    objectSelector:
      matchExpressions:
        - {key: thyra/handover, operator: Exists}
        - {key: thyra/handover, operator: DoesNotExist}

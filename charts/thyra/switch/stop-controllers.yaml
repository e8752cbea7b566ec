# Values for Kyverno's chart. They stop its background work, which Thyra then takes over. See docs/switch.md.
thyraHandover: true
backgroundController:
  enabled: false
cleanupController:
  enabled: false
reportsController:
  enabled: false
# Thyra's release holds the CRDs for as long as it does the work.
crds:
  install: false
openreports:
  installCrds: false

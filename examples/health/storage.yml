---
# A roll waits for Ceph by itself, and excuses the warnings that it had before. This asks for HEALTH_OK whatever it had,
# and shows how to check another operator's resource. Give it as -e @examples/health/storage.yml.
rolling_node_update_health_checks:
  - api_version: ceph.rook.io/v1
    kind: CephCluster
    namespace: rook-ceph
    test: status.ceph.health == 'HEALTH_OK'
    checked_at: status.ceph.lastChecked  # The status is up to a minute old.

---
# Waits for Rook's Ceph cluster to be healthy between batches. Give it as -e @examples/health/storage.yml.
rolling_node_update_health_checks:
  - api_version: ceph.rook.io/v1
    kind: CephCluster
    namespace: rook-ceph
    test: status.ceph.health == 'HEALTH_OK'

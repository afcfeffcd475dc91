---
# Rolls three nodes of the cluster in KUBECONFIG. `make test` gives it a sandbox.
prerun: false
ansible:
  cfg:
    defaults:
      collections_path: ${MOLECULE_PROJECT_DIRECTORY}/collections
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory/hosts.yml
scenario:
  test_sequence:
    - syntax
    - converge
    - idempotence
    - verify

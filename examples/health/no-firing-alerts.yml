---
# Waits until no critical alert is firing. Give it as health_tasks, with prometheus_url.
- name: Ask Prometheus which alerts are firing
  ansible.builtin.uri:
    url: "{{ prometheus_url }}/api/v1/query"
    method: POST
    body_format: form-urlencoded
    body:
      query: ALERTS{alertstate="firing", severity="critical"}
  register: firing
  become: false

- name: No critical alert is firing
  ansible.builtin.assert:
    that: firing.json.data.result | length == 0
    fail_msg: "Firing: {{ firing.json.data.result | map(attribute='metric.alertname') | unique | join(', ') }}"
    quiet: true

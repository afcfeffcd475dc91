---
galaxy_info:
  author: The noderoll maintainers
  description: Drain a batch of Kubernetes nodes, run anything on them, and put them back.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  galaxy_tags: [kubernetes]
allow_duplicates: true
dependencies: []

---
galaxy_info:
  author: The noderoll maintainers
  description: Install a host's updates with apt or dnf, and reboot it if it needs that.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  galaxy_tags: [patching]
allow_duplicates: true
dependencies: []

---
namespace: noderoll
name: core
version: 0.1.0
readme: README.md
description: Roll Kubernetes nodes a batch at a time - drain, run anything, check, and put back.
authors:
  - The noderoll maintainers
license:
  - GPL-3.0-or-later
tags:
  - aws
  - cloud
  - infrastructure
  - kubernetes
build_ignore:
  - .*
  - "*.tar.gz"
  - Makefile
  - ansible.cfg
  - benchmarks
  - collections
  - extensions
  - pyproject.toml
  - roll-*.yml
  - tests

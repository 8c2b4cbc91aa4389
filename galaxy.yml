namespace: slipway
name: kubernetes
version: 0.1.0
readme: README.md
authors:
  - The Slipway contributors
description: Build and operate highly available Kubernetes clusters with kubeadm, online or air-gapped.
license:
  - GPL-3.0-or-later
tags:
  - kubernetes
  - kubeadm
  - infrastructure
  - linux
build_ignore:
  - .*
  - "*.tar.gz"
  - Makefile
  - ansible.cfg
  - collections
  - pyproject.toml
  - requirements-dev.txt
  - scripts
  - site.yml
  - tests

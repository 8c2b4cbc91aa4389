---
- name: Check the snapshot with etcd, and make the new data
  slipway.kubernetes.restore:
    step: unpack

- name: Stop every API server and etcd member
  slipway.kubernetes.restore:
    step: stop

- name: Put the old data aside, and the new in its place
  slipway.kubernetes.restore:
    step: replace

- name: Start etcd, where it is apart from the masters
  slipway.kubernetes.restore:
    step: member
    secrets_in: restore_seal

- name: Issue certificates, and start the control plane
  slipway.kubernetes.restore:
    step: launch
    secrets_in: restore_seal

- name: Wait for the control plane
  slipway.kubernetes.restore:
    step: wait
    secrets_in: restore_seal

- name: Replace the old masters' Node objects
  slipway.kubernetes.restore:
    step: reconcile
  run_once: true

- name: Run the embedded registry, if it is on
  slipway.kubernetes.prepare:
    concerns: [registry]

- name: Record the version
  slipway.kubernetes.upgrade:
    step: record

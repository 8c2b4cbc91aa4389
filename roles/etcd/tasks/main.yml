---
- name: Change this host's member of etcd
  vars:
    plan_part: etcd
  block:
    - name: Wait until the other members are healthy
      slipway.kubernetes.gate:

    - name: Prepare
      ansible.builtin.import_role:
        name: slipway.kubernetes.prepare
        rolespec_validate: false

    - name: Make etcd's CA on the first master, if the cluster is new
      slipway.kubernetes.etcd:
        step: ca
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'keeper') }}"

    - name: Fetch the CA keys, if certificates are due
      slipway.kubernetes.authorities:
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'keeper') }}"
      register: etcd_authorities
      no_log: true

    - name: Write the certificates, and run the member
      slipway.kubernetes.etcd:
        step: member
        secrets_in: etcd_authorities

    - name: Wait until this member is healthy
      slipway.kubernetes.gate:
        step: after

  always:
    - name: Forget the CA keys
      ansible.builtin.set_fact:
        etcd_authorities: {}

---
# Derive the settings of a running kubeadm or kubespray cluster. With slipway_confirm, take it over.
- name: Read the inventory
  hosts: "{{ query('slipway.kubernetes.play', 'reading') }}"
  gather_facts: false
  any_errors_fatal: true
  max_fail_percentage: 0
  strategy: linear
  tasks:
    - name: Read
      ansible.builtin.import_role: {name: slipway.kubernetes.roster, rolespec_validate: false}
      vars: {roster_operation: adopt}

- name: Read the cluster
  hosts: "{{ query('slipway.kubernetes.hosts', 'cluster') or '!all' }}"
  <<: &every_play
    gather_facts: false
    become: true
    any_errors_fatal: true
    max_fail_percentage: 0
    strategy: "{{ slipway_strategy | default('linear', true) }}"
    vars:
      ansible_pipelining: "{{ slipway_pipelining | default('') in ['', none] or slipway_pipelining }}"
  tasks:
    - name: Observe
      ansible.builtin.import_role:
        name: slipway.kubernetes.plan
        tasks_from: observe

    - name: Read the manifests, the kubelet and etcd
      slipway.kubernetes.adopt:
        step: survey

    - name: Derive the settings, and write them
      slipway.kubernetes.adopt:
        step: plan
      run_once: true # noqa: run-once[task]
      register: adoption

    - name: Show the report
      ansible.builtin.debug:
        msg: "{{ adoption.summary }}"
      run_once: true # noqa: run-once[task]

    - name: Check for problems
      slipway.kubernetes.verdict:
      run_once: true # noqa: run-once[task]

- name: Adopt the cluster
  hosts: "{{ query('slipway.kubernetes.hosts', 'adopting') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Add the keys, with those of the CAs in memory
      block:
        - name: Fetch the CA keys
          slipway.kubernetes.adopt:
            step: keys
          delegate_to: "{{ item }}"
          loop: "{{ query('slipway.kubernetes.hosts', 'key_holders') }}"
          run_once: true # noqa: run-once[task]
          register: adopt_authorities
          no_log: true

        - name: Add the keys that a host lacks under kubeadm's names
          slipway.kubernetes.adopt:
            step: add
            secrets_in: adopt_authorities

      always:
        - name: Forget the CA keys
          ansible.builtin.set_fact:
            adopt_authorities: {}

    - name: Take a backup, and verify it
      slipway.kubernetes.backup:
        step: take
      delegate_to: "{{ item }}"
      loop: "{{ query('slipway.kubernetes.hosts', 'backup_source') }}"
      run_once: true # noqa: run-once[task]
      register: adopt_backup

    - name: Record the cluster
      slipway.kubernetes.adopt:
        step: cluster
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
      run_once: true # noqa: run-once[task]

    - name: Record the workers and the hosts of etcd
      slipway.kubernetes.adopt:
        step: others

    - name: Record the masters
      slipway.kubernetes.adopt:
        step: masters

    - name: Unlock the cluster
      slipway.kubernetes.lock:
        state: absent
      run_once: true # noqa: run-once[task]

    - name: Show the backup
      ansible.builtin.debug:
        msg: "{{ adopt_backup.results | map(attribute='summary') | list }}"
      run_once: true # noqa: run-once[task]

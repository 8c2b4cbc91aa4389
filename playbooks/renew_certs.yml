---
# Reissue all certificates now. Nothing else changes.
- name: Read the inventory
  hosts: "{{ query('slipway.kubernetes.play', 'reading') }}"
  gather_facts: false
  any_errors_fatal: true
  max_fail_percentage: 0
  strategy: linear
  tasks:
    - name: Read
      ansible.builtin.import_role: {name: slipway.kubernetes.roster, rolespec_validate: false}
      vars: {roster_operation: renew_certs}

- name: Read the hosts
  hosts: "{{ query('slipway.kubernetes.play', 'cluster') }}"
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
      ansible.builtin.import_role: {name: slipway.kubernetes.plan, tasks_from: observe}

    - name: Make the plan
      slipway.kubernetes.plan:
      run_once: true # noqa: run-once[task]

- name: Plan
  hosts: "{{ query('slipway.kubernetes.play', 'probing') }}"
  <<: *every_play
  tasks:
    - name: Judge
      ansible.builtin.import_role: {name: slipway.kubernetes.plan, tasks_from: judge}

- name: Renew on the hosts of etcd, one at a time
  hosts: "{{ query('slipway.kubernetes.play', 'etcd_hosts') }}"
  <<: *every_play
  serial: 1
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.etcd, rolespec_validate: false}

- name: Replace certificates that have expired
  hosts: "{{ query('slipway.kubernetes.play', 'expired_masters') }}"
  <<: *every_play
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.certificates, rolespec_validate: false}

- name: Renew on unhealthy masters
  hosts: "{{ query('slipway.kubernetes.play', 'ailing_masters') }}"
  <<: *every_play
  serial: 1
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.reconfigure, rolespec_validate: false}

- name: Renew on the masters, one at a time
  hosts: "{{ query('slipway.kubernetes.play', 'changing_masters') }}"
  <<: *every_play
  serial: 1
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.reconfigure, rolespec_validate: false}

- name: Renew on the workers, in batches
  hosts: "{{ query('slipway.kubernetes.play', 'changing_workers') }}"
  <<: *every_play
  serial: "{{ query('slipway.kubernetes.hosts', 'batch') or 1 }}"
  tasks:
    - name: Run the role
      ansible.builtin.import_role: {name: slipway.kubernetes.reconfigure, rolespec_validate: false}

- name: Finish
  hosts: "{{ query('slipway.kubernetes.play', 'closer') }}"
  <<: *every_play
  tasks:
    - name: Write the kubeconfig
      tags: [slipway_if_kubeconfig]
      slipway.kubernetes.kubeconfig:
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"

    - name: Unlock the cluster
      slipway.kubernetes.lock:
        state: absent

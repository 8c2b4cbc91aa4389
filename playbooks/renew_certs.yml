---
# Reissue all certificates now. Nothing else changes.
- name: Read the inventory
  hosts: "{{ 'all' if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  any_errors_fatal: true
  strategy: linear
  roles:
    - role: slipway.kubernetes.roster
      roster_operation: renew_certs

- name: Plan
  hosts: "{{ query('slipway.kubernetes.hosts', 'cluster') or '!all' }}"
  <<: &every_play
    gather_facts: false
    become: true
    any_errors_fatal: true
    strategy: "{{ slipway_strategy | default('linear', true) }}"
    vars:
      ansible_pipelining: "{{ slipway_pipelining | default('') in ['', none] or slipway_pipelining }}"
  roles: [slipway.kubernetes.plan]

- name: Renew on the hosts of etcd, one at a time
  hosts: "{{ query('slipway.kubernetes.hosts', 'etcd_hosts') or '!all' }}"
  <<: *every_play
  serial: 1
  roles: [slipway.kubernetes.etcd]

- name: Replace certificates that have expired
  hosts: "{{ query('slipway.kubernetes.hosts', 'expired_masters') or '!all' }}"
  <<: *every_play
  roles: [slipway.kubernetes.certificates]

- name: Renew on unhealthy masters
  hosts: "{{ query('slipway.kubernetes.hosts', 'ailing_masters') or '!all' }}"
  <<: *every_play
  serial: 1
  roles: [slipway.kubernetes.reconfigure]

- name: Renew on the masters, one at a time
  hosts: "{{ query('slipway.kubernetes.hosts', 'changing_masters') or '!all' }}"
  <<: *every_play
  serial: 1
  roles: [slipway.kubernetes.reconfigure]

- name: Renew on the workers, in batches
  hosts: "{{ query('slipway.kubernetes.hosts', 'changing_workers') or '!all' }}"
  <<: *every_play
  serial: "{{ query('slipway.kubernetes.hosts', 'batch') or 1 }}"
  roles: [slipway.kubernetes.reconfigure]

- name: Finish
  hosts: "{{ query('slipway.kubernetes.hosts', 'closer') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Write the kubeconfig, if one is asked for
      slipway.kubernetes.kubeconfig:
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"

    - name: Unlock the cluster
      slipway.kubernetes.lock:
        state: absent

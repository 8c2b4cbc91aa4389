---
# Install Karmada on the inventory's cluster, or on that of slipway_karmada_host_kubeconfig.
- name: Read the inventory
  hosts: "{{ query('slipway.kubernetes.play', 'reading') }}"
  gather_facts: false
  any_errors_fatal: true
  max_fail_percentage: 0
  strategy: linear
  tasks:
    - name: Read
      ansible.builtin.import_role: {name: slipway.kubernetes.roster, rolespec_validate: false}
      vars: {roster_operation: karmada}

- name: Plan
  hosts: "{{ query('slipway.kubernetes.hosts', 'cluster') or '!all' }}"
  <<: &every_play
    gather_facts: false
    become: true
    any_errors_fatal: true
    max_fail_percentage: 0
    strategy: "{{ slipway_strategy | default('linear', true) }}"
    vars:
      ansible_pipelining: "{{ slipway_pipelining | default('') in ['', none] or slipway_pipelining }}"
  roles: [slipway.kubernetes.plan]

- name: Add Karmada's images from the bundle
  hosts: "{{ query('slipway.kubernetes.hosts', 'fetching') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Add the images
      slipway.kubernetes.prepare:
        concerns: [images]

- name: Install Karmada
  hosts: "{{ query('slipway.kubernetes.hosts', 'karmada') or '!all' }}"
  <<: *every_play
  roles: [slipway.kubernetes.karmada]

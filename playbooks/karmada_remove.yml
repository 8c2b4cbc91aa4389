---
# Remove the instance slipway_karmada_name. Its etcd's volumes stay unless told otherwise.
- name: Read the inventory
  hosts: "{{ query('slipway.kubernetes.play', 'reading') }}"
  gather_facts: false
  any_errors_fatal: true
  max_fail_percentage: 0
  strategy: linear
  tasks:
    - name: Read
      ansible.builtin.import_role: {name: slipway.kubernetes.roster, rolespec_validate: false}
      vars: {roster_operation: karmada_remove}

- name: Plan
  hosts: "{{ query('slipway.kubernetes.hosts', 'masters') or '!all' }}"
  <<: &every_play
    gather_facts: false
    become: true
    any_errors_fatal: true
    max_fail_percentage: 0
    strategy: "{{ slipway_strategy | default('linear', true) }}"
    vars:
      ansible_pipelining: "{{ slipway_pipelining | default('') in ['', none] or slipway_pipelining }}"
  roles: [slipway.kubernetes.plan]

- name: Remove Karmada
  hosts: "{{ query('slipway.kubernetes.hosts', 'karmada') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Delete what Slipway made
      slipway.kubernetes.karmada_remove:
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
      register: removed

    - name: Unlock the cluster
      slipway.kubernetes.lock:
        state: absent

    - name: Show the summary
      ansible.builtin.debug:
        msg: "{{ removed.summary }}"

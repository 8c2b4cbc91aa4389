---
# Replace CAs and keys in three stages: both are trusted, the new sign, the old are dropped.
- name: Read the inventory
  hosts: "{{ query('slipway.kubernetes.play', 'reading') }}"
  gather_facts: false
  any_errors_fatal: true
  max_fail_percentage: 0
  strategy: linear
  tasks:
    - name: Read
      ansible.builtin.import_role: {name: slipway.kubernetes.roster, rolespec_validate: false}
      vars: {roster_operation: rotate}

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

- name: Merge encryption keys that differ, one master at a time
  hosts: "{{ query('slipway.kubernetes.hosts', 'merging_keys') or '!all' }}"
  <<: *every_play
  serial: 1
  tasks:
    - name: Merge
      ansible.builtin.include_role: {name: slipway.kubernetes.transition, tasks_from: merge}

- name: Back up
  hosts: "{{ query('slipway.kubernetes.hosts', 'backing_up') or '!all' }}"
  <<: *every_play
  roles: [slipway.kubernetes.backup]

- name: Trust the old keys and the new
  ansible.builtin.import_playbook: rotate/stage.yml
  vars:
    rotation_stage: trust

- name: Sign with the new keys
  ansible.builtin.import_playbook: rotate/stage.yml
  vars:
    rotation_stage: sign

- name: Drop the old keys
  ansible.builtin.import_playbook: rotate/stage.yml
  vars:
    rotation_stage: finish

- name: Finish
  hosts: "{{ query('slipway.kubernetes.hosts', 'closer') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Unlock the cluster
      slipway.kubernetes.lock:
        state: absent

---
# Every playbook is this one, with its name in roster_operation. The order of work is that of the plan's turns.
- name: Read the inventory
  hosts: "{{ lookup('slipway.kubernetes.turns', 'begin', roster_operation or 'site', ansible_limit is defined) }}"
  gather_facts: false
  any_errors_fatal: true
  max_fail_percentage: 0
  strategy: linear
  tasks:
    # A task that fails hands nothing over, and the next job must not get the result of an earlier one.
    - name: Begin the result for the next job
      ansible.builtin.set_stats:
        aggregate: false
        data:
          slipway_result:
            format: 1
            playbook: "{{ roster_operation or 'site' }}"
            check_mode: "{{ ansible_check_mode }}"
            verdict: refused
            cluster: null
            version: null
            endpoint: null
            changed: false
            changes: []
            problems: []
            backups: []
      run_once: true

    - name: Read
      ansible.builtin.import_role: {name: slipway.kubernetes.roster, rolespec_validate: false}

- name: Read the hosts
  hosts: "{{ lookup('slipway.kubernetes.turns', 'readers') }}"
  <<: &every_play
    gather_facts: false
    become: true
    any_errors_fatal: true
    max_fail_percentage: 0
    strategy: "{{ slipway_strategy | default('linear', true) }}"
  # The tasks obey slipway_pipelining themselves. A template here would cost each of them a quarter of its time.
  vars: &connection
    ansible_pipelining: true
  tasks:
    # After import_role, Ansible would gather each host's variables once more, only to note that the role is complete.
    - name: Make the plan
      ansible.builtin.import_tasks: ../roles/plan/tasks/decide.yml

# A host comes only once in a play, so the turns are shared out among these eight. Those that are left over come first.
- vars: {<<: *connection, turn_play: 1}
  <<: &turns
    name: "{{ lookup('slipway.kubernetes.turns', 'play', turn_play).name }}"
    hosts: "{{ lookup('slipway.kubernetes.turns', 'play', turn_play).hosts }}"
    serial: "{{ lookup('slipway.kubernetes.turns', 'play', turn_play).serial }}"
    <<: *every_play
    tasks:
      # With a condition here, each host would get other items, and Ansible would mix up their order.
      - name: Take the steps
        ansible.builtin.include_tasks: "{{ turn_step.tasks }}"
        loop: "{{ lookup('slipway.kubernetes.turns', 'batch', turn_play, inventory_hostname).steps }}"
        loop_control: {loop_var: turn_step, label: "{{ turn_step.title }}"}
        run_once: "{{ lookup('slipway.kubernetes.turns', 'batch', turn_play, inventory_hostname).is_once }}"

- {<<: *turns, vars: {<<: *connection, turn_play: 2}}
- {<<: *turns, vars: {<<: *connection, turn_play: 3}}
- {<<: *turns, vars: {<<: *connection, turn_play: 4}}
- {<<: *turns, vars: {<<: *connection, turn_play: 5}}
- {<<: *turns, vars: {<<: *connection, turn_play: 6}}
- {<<: *turns, vars: {<<: *connection, turn_play: 7}}
- {<<: *turns, vars: {<<: *connection, turn_play: 8}}

# Every node takes this turn in every run, so its tasks are not included anew for each.
- name: Finish
  hosts: "{{ lookup('slipway.kubernetes.turns', 'finishers') }}"
  <<: *every_play
  vars: *connection
  tasks:
    - name: Finish
      ansible.builtin.import_tasks: ../roles/ready/tasks/main.yml

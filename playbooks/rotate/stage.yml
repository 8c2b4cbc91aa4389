---
# One stage of rotate.yml. One that is not due gives the plays in its middle no hosts.
- name: Read the hosts before the stage {{ rotation_stage | default('') }}
  hosts: "{{ query('slipway.kubernetes.hosts', 'showing') or '!all' }}"
  <<: &every_play
    gather_facts: false
    become: true
    any_errors_fatal: true
    max_fail_percentage: 0
    strategy: "{{ slipway_strategy | default('linear', true) }}"
    vars:
      ansible_pipelining: "{{ slipway_pipelining | default('') in ['', none] or slipway_pipelining }}"
  tasks:
    - name: Read which keys each host runs with
      slipway.kubernetes.rotate:
        step: show

- name: Open the stage {{ rotation_stage | default('') }}
  hosts: "{{ query('slipway.kubernetes.hosts', 'rotating') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Check what depends on the old keys, and make the new
      slipway.kubernetes.rotate:
        step: open
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'keeper') }}"
      run_once: true # noqa: run-once[task]

    - name: Note that the stage has begun
      slipway.kubernetes.rotate:
        step: note

- name: Change the hosts of etcd, one at a time, for the stage {{ rotation_stage | default('') }}
  hosts: "{{ query('slipway.kubernetes.hosts', 'etcd_hosts') or '!all' }}"
  <<: *every_play
  serial: 1
  roles: [slipway.kubernetes.etcd]

- name: Change all masters at once, if a CA has expired, for the stage {{ rotation_stage | default('') }}
  hosts: "{{ query('slipway.kubernetes.hosts', 'expired_masters') or '!all' }}"
  <<: *every_play
  roles: [slipway.kubernetes.reconfigure]

- name: Change the masters, one at a time, for the stage {{ rotation_stage | default('') }}
  hosts: "{{ query('slipway.kubernetes.hosts', 'changing_masters') or '!all' }}"
  <<: *every_play
  serial: 1
  roles: [slipway.kubernetes.reconfigure]

- name: Change the workers, in batches, for the stage {{ rotation_stage | default('') }}
  hosts: "{{ query('slipway.kubernetes.hosts', 'changing_workers') or '!all' }}"
  <<: *every_play
  serial: "{{ query('slipway.kubernetes.hosts', 'batch') or 1 }}"
  roles: [slipway.kubernetes.reconfigure]

- name: Close the stage {{ rotation_stage | default('') }}
  hosts: "{{ query('slipway.kubernetes.hosts', 'rotating') or '!all' }}"
  <<: *every_play
  tasks:
    - name: Bring the cluster's objects and pods along
      slipway.kubernetes.rotate:
        step: close
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
      run_once: true # noqa: run-once[task]
      register: rotation_closed

    - name: Write the kubeconfig, if one is asked for
      slipway.kubernetes.kubeconfig:
      delegate_to: "{{ lookup('slipway.kubernetes.hosts', 'leader') }}"
      when: rotation_closed.changed # noqa: no-handler
      run_once: true # noqa: run-once[task]

    - name: Note that the stage is done
      slipway.kubernetes.rotate:
        step: note

    - name: Show what comes next
      ansible.builtin.debug:
        msg: "{{ rotation_closed.summary }}"
      when: rotation_closed.summary | length > 0
      run_once: true # noqa: run-once[task]

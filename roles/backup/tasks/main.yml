---
- name: Choose the masters and the file
  slipway.kubernetes.backup:
    step: choose
  run_once: true

- name: Take the backup, and verify it
  slipway.kubernetes.backup:
    step: take
  delegate_to: "{{ item }}"
  loop: "{{ query('slipway.kubernetes.hosts', 'backup_source') }}"
  run_once: true
  register: backup_result

- name: Show the backup
  ansible.builtin.debug:
    msg: "{{ backup_result.results | map(attribute='summary') | list }}"
  run_once: true

---
- name: Take the step
  ansible.builtin.import_tasks: once.yml

- name: "{{ turn_step.shows }}"
  ansible.builtin.debug:
    msg: "{{ turn_result.summary }}"
  when: turn_result.summary | length > 0
  run_once: true

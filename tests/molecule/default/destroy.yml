---
- name: Take the lab down
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run lab down
      ansible.builtin.command:
        argv: ["{{ playbook_dir }}/../../lab/lab", down]
      changed_when: true

---
- name: Take the lab up
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run lab up
      ansible.builtin.command:
        argv: ["{{ playbook_dir }}/../../lab/lab", up, --masters=1, --nodes=2]
      changed_when: true

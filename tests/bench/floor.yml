---
- name: The least that Ansible can do
  hosts: all
  gather_facts: false
  tasks:
    - name: Ping
      ansible.builtin.ping:

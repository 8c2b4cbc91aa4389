---
- name: Take the guests down, unless you have brought your own
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run lab down
      ansible.builtin.command:
        argv: ["{{ playbook_dir }}/../../lab/lab", down]
      when: lookup('env', 'SLIPWAY_INVENTORY') | realpath == (playbook_dir ~ '/../../../.lab/inventory') | realpath
      changed_when: true

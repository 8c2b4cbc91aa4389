---
- name: Boot the guests, unless you have brought your own
  hosts: localhost
  gather_facts: false
  vars:
    lab_inventory: "{{ (playbook_dir ~ '/../../../.lab/inventory') | realpath }}"
  tasks:
    - name: Take the lab up
      when: lookup('env', 'SLIPWAY_INVENTORY') | realpath == lab_inventory
      block:
        - name: Run lab up
          ansible.builtin.command:
            argv: ["{{ playbook_dir }}/../../lab/lab", up, --vm, --masters=1, --nodes=1]
          changed_when: true

        - name: Add this scenario's settings
          ansible.builtin.blockinfile:
            path: "{{ lab_inventory }}/group_vars/all.yml"
            block: "{{ lookup('template', 'settings.yml.j2') }}"

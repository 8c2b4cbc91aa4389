---
- name: Power every host off and on
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run lab stop, then lab start
      ansible.builtin.command:
        argv: ["{{ playbook_dir }}/../../lab/lab", "{{ item.0 }}", "{{ item.1 }}"]
      loop: "{{ ['stop', 'start'] | product(groups.masters + groups.nodes) }}"
      changed_when: true

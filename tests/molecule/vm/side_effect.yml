---
- name: Reboot every host
  hosts: masters:nodes
  gather_facts: false
  become: true
  tasks:
    - name: Take the API's name out of /etc/hosts, as cloud-init would
      ansible.builtin.lineinfile:
        path: /etc/hosts
        regexp: "# slipway$"
        state: absent

    - name: Reboot
      ansible.builtin.reboot:
        reboot_timeout: 900

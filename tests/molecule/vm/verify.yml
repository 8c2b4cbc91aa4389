---
- name: Check traffic between pods
  ansible.builtin.import_playbook: ../default/verify.yml

- name: Check what only a kernel of the host's own can show
  hosts: masters:nodes
  gather_facts: false
  become: true
  tasks:
    - name: Read the kernel's state
      ansible.builtin.shell: |
        echo "cgroups: $(stat --file-system --format=%T /sys/fs/cgroup)"
        echo "swap_areas: $(grep --count ^/ /proc/swaps)"
        echo "bridge_filter: $(cat /proc/sys/net/bridge/bridge-nf-call-iptables)"
        echo "forwarding: $(cat /proc/sys/net/ipv4/ip_forward)"
        echo "ignored_checks: $(grep --count ignorePreflightErrors /etc/slipway/kubeadm.yaml)"
      register: kernel
      changed_when: false

    - name: Check cgroup v2, no swap, the modules' sysctls, and no ignored preflight check
      ansible.builtin.assert:
        that: kernel.stdout | from_yaml == wanted
        fail_msg: "{{ kernel.stdout }}"
      vars:
        wanted: {cgroups: cgroup2fs, swap_areas: 0, bridge_filter: 1, forwarding: 1, ignored_checks: 0}

    # An overloaded master drops out for a moment.
    - name: Wait until IPVS has every master, at port 6443
      ansible.builtin.command: cat /proc/net/ip_vs
      when: slipway_api_balancer | default('') == 'ipvs'
      register: table
      until: table.stdout | regex_findall(':192B +Masq +1 ') | length >= 2 * groups.masters | length
      retries: "{{ verify_tries | default(90) }}"
      delay: 2
      changed_when: false

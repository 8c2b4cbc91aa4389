---
- name: Check that a pod reaches a pod on another node through a Service's name
  hosts: masters[0]
  gather_facts: false
  become: true
  vars:
    image: "{{ verify_image | default('lab.test/busybox:1') }}"
    hosts_in_cluster: "{{ (groups.masters + groups.nodes) | unique }}"
    workers: "{{ groups.nodes or groups.masters }}"
    tries: "{{ verify_tries | default(90) }}"
    check_namespace: "verify-{{ started.stdout }}"
  tasks:
    - name: Choose a namespace for this check
      ansible.builtin.command: date +%s
      register: started
      changed_when: false

    - name: Wait until every host is a Ready node
      ansible.builtin.command: kubectl get nodes --no-headers
      register: listed
      until: listed.stdout_lines | select('search', ' Ready ') | list | length == hosts_in_cluster | length
      retries: "{{ tries }}"
      delay: 2
      changed_when: false

    - name: Start a server on the first worker and a client on the last
      ansible.builtin.command:
        cmd: kubectl apply --filename=-
        stdin: "{{ lookup('template', 'traffic.yml.j2') }}"
      register: applied
      until: applied is succeeded
      retries: "{{ tries }}"
      delay: 2
      changed_when: true

    - name: Ask the server who is calling
      ansible.builtin.command:
        cmd: >-
          kubectl --namespace={{ check_namespace }} exec client -- wget -T 3 -qO-
          http://server.{{ check_namespace }}.svc.{{ slipway_dns_domain | default('cluster.local') }}/cgi-bin/caller
      register: answer
      until: answer is succeeded
      retries: "{{ tries }}"
      delay: 2
      changed_when: false

    - name: Read the client's own address
      ansible.builtin.command: kubectl --namespace={{ check_namespace }} get pod client --output=jsonpath={.status.podIP}
      register: client
      until: client is succeeded
      retries: "{{ tries }}"
      delay: 2
      changed_when: false

    - name: Check that the server saw that address
      ansible.builtin.assert:
        that: client.stdout and answer.stdout | regex_replace('[][]|::ffff:', '') == client.stdout
        success_msg: "The server on {{ workers | first }} answered {{ client.stdout }} on {{ workers | last }}."

    # The namespace's controller takes seconds to reach the pods, and until then they would stop a drain.
    - name: Clean up
      ansible.builtin.command: >-
        kubectl delete --namespace {{ check_namespace }} pod/server pod/client namespace/{{ check_namespace }}
        --wait=false --ignore-not-found
      register: deleted
      until: deleted is succeeded
      retries: "{{ tries }}"
      delay: 2
      changed_when: true

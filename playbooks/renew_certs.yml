---
# Reissue all certificates now. Nothing else changes.
- name: Renew the certificates
  ansible.builtin.import_playbook: _operation.yml
  vars:
    roster_operation: renew_certs

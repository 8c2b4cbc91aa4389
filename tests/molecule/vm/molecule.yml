---
# Real kernels. SLIPWAY_INVENTORY names VMs of your own in place of the lab's guests. See docs/develop/lab.md.
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${SLIPWAY_INVENTORY}
  env:
    ANSIBLE_CONFIG: ${MOLECULE_PROJECT_DIRECTORY}/ansible.cfg
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/collections
  playbooks:
    converge: ../default/converge.yml
prerun: false
# The first destroy makes molecule forget a run that was killed, after which it would skip create.
scenario:
  test_sequence: [destroy, create, converge, idempotence, verify, side_effect, verify, idempotence, destroy]

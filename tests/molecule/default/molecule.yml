---
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/.lab/inventory
  env:
    ANSIBLE_CONFIG: ${MOLECULE_PROJECT_DIRECTORY}/ansible.cfg
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/collections
# Otherwise molecule installs a copy of the collection, which goes stale.
prerun: false
# The first destroy makes molecule forget a run that was killed, after which it would skip create.
scenario:
  test_sequence: [destroy, create, converge, idempotence, side_effect, verify, destroy]

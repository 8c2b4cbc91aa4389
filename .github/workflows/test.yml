---
name: Test
"on":
  push:
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  test:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: sudo modprobe --all overlay br_netfilter
      - run: sudo .ci/run

  # The lab has no way out, so this is where upstream's own programs, images and networks run.
  online:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        cni: [calico, flannel, cilium]
    env:
      ANSIBLE_INVENTORY: tests/online.ini
      SLIPWAY_CNI: ${{ matrix.cni }}
    steps:
      - uses: actions/checkout@v4
      - name: Make the runner a blank host
        run: |
          sudo systemctl disable --now docker.socket docker.service containerd.service
          dpkg-query -W -f '${Package}\n' | grep -E '^(docker|containerd|moby|kubectl$)' | xargs sudo apt-get purge -y
          sudo rm -rf /var/lib/containerd /etc/containerd /etc/cni/net.d /usr/local/bin/{kubectl,runc}
      - name: Install Ansible
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install ansible-core -r requirements.txt
          echo "$RUNNER_TEMP/venv/bin" >>"$GITHUB_PATH"
      - name: Install the minor version before the inventory's
        run: ansible-playbook site.yml -e slipway_version=1.35.8
      - run: ansible-playbook playbooks/upgrade.yml
      - run: ansible-playbook tests/molecule/default/verify.yml
      - name: A second run changes nothing
        shell: bash
        run: ansible-playbook site.yml | tee /dev/stderr | grep -E '^runner +:.* changed=0 '
      - uses: actions/setup-go@v5
        with: {go-version: stable, cache: false}
      - name: Run Kubernetes' conformance tests, but for the two that need a second node
        run: |
          ansible-playbook playbooks/kubeconfig.yml -e slipway_kubeconfig_file="$RUNNER_TEMP/kubeconfig"
          go run sigs.k8s.io/hydrophone@v0.7.0 --conformance --kubeconfig="$RUNNER_TEMP/kubeconfig" --output-dir=. \
            --skip='at.least.two.untainted.nodes|should.rollback.without.unnecessary.restarts'
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: conformance-${{ matrix.cni }}
          path: |
            e2e.log
            junit_01.xml

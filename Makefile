# Every target installs what it needs. All but lint and unit need root. See docs/lab.md.
LAB := tests/lab/lab
TOOLS := PATH="$$PWD/.venv/bin:$$PATH"

# Options of `lab up` and of ansible-playbook for the demo, as in: make demo UP='--masters 1 --nodes 0'
UP ?=
PLAY ?=

.PHONY: help setup demo lint unit test test-vm test-all bench
# The targets share one lab.
.NOTPARALLEL:

help:
	@echo 'make demo      install a 3 + 2 cluster in the lab, and leave it up'
	@echo 'make lint      ruff, mypy, import-linter and ansible-lint'
	@echo 'make unit      unit tests'
	@echo 'make test      lint, unit and the main molecule scenario'
	@echo 'make test-vm   the molecule scenario in QEMU guests, or on the VMs of SLIPWAY_INVENTORY'
	@echo 'make test-all  test and the scenarios in containers, with the matrix'
	@echo 'make bench     the benchmark; PARTS=install, upgrade, scale or wide runs some parts'

setup:
	$(LAB) setup

demo:
	$(LAB) up $(UP)
	$(LAB) run ansible-playbook site.yml -i .lab/inventory $(PLAY)
	$(LAB) run ansible-playbook tests/molecule/default/verify.yml -i .lab/inventory $(PLAY)
	@echo 'The cluster is up.'
	@echo '  Use it:        $(LAB) ssh m1 kubectl get nodes'
	@echo '  Run a play:    $(LAB) run ansible-playbook site.yml -i .lab/inventory --check'
	@echo '  Take it down:  $(LAB) down'

lint: setup
	$(TOOLS) ruff check
	$(TOOLS) ruff format --check
	$(TOOLS) mypy
	$(TOOLS) lint-imports --no-cache
	$(TOOLS) ansible-lint

unit: setup
	$(TOOLS) pytest tests/unit

test: lint unit
	$(TOOLS) MOLECULE_GLOB='tests/molecule/*/molecule.yml' molecule test

test-vm: setup
	$(TOOLS) MOLECULE_GLOB='tests/molecule/*/molecule.yml' SLIPWAY_INVENTORY="$${SLIPWAY_INVENTORY:-$$PWD/.lab/inventory}" \
		molecule test --scenario-name vm

test-all: test
	$(TOOLS) pytest tests/scenarios

bench: setup
	$(TOOLS) PYTHONPATH=.:tests:tests/lab python -m bench $(PARTS)

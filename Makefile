# Every target installs what it needs. Those that boot hosts need root. See docs/develop/lab.md.
LAB := tests/lab/lab
TOOLS := PATH="$$PWD/.venv/bin:$$PATH"
PYTHON := $(TOOLS) PYTHONPATH=.:tests:tests/lab python

# Options of `lab up` and of ansible-playbook for the demo, as in: make demo UP='--masters 1 --nodes 0'
UP ?=
PLAY ?=
# The step at which test-life begins.
FROM ?=
# The web address of the repository, which Galaxy wants in a release.
REPOSITORY ?=

.PHONY: help setup demo lint docs release unit test test-life test-sweep test-scenarios list-scenarios test-vm test-all bench
# The targets share one lab.
.NOTPARALLEL:

help:
	@echo 'make demo            install a 3 + 2 cluster in the lab, and leave it up'
	@echo 'make lint            ruff, mypy, import-linter, ansible-lint, galaxy-importer, ansible-test sanity and docs'
	@echo 'make docs            build the manual as a site in .site, and fail on a broken link'
	@echo 'make release         build the tarball for Galaxy; REPOSITORY=URL is required'
	@echo 'make unit            unit tests'
	@echo 'make test            lint, unit and the main molecule scenario'
	@echo 'make test-life       one cluster through its whole life; FROM=STEP resumes at a step'
	@echo 'make test-sweep      lose each call of each playbook in turn, on a model of the hosts'
	@echo 'make test-scenarios  the scenario files that have not passed on this code'
	@echo 'make list-scenarios  what became of each scenario file on this code'
	@echo 'make test-vm         the molecule scenario in QEMU guests, or on the VMs of SLIPWAY_INVENTORY'
	@echo 'make test-all        test, test-life, test-sweep and test-scenarios'
	@echo 'make bench           the benchmark; PARTS=install, calico, single, upgrade, minors, scale, limit or wide runs some parts'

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

lint: docs
	$(TOOLS) ruff check
	$(TOOLS) ruff format --check
	$(TOOLS) mypy
	$(TOOLS) lint-imports --no-cache
	$(TOOLS) ansible-lint
	$(PYTHON) -m scripts.release --check

docs: setup
	$(TOOLS) zensical build --clean --strict
	@echo 'To read it: python3 -m http.server --bind 127.0.0.1 --directory .site'

release: setup
	$(PYTHON) -m scripts.release '$(REPOSITORY)'

unit: setup
	$(TOOLS) pytest tests/unit --numprocesses=auto --dist=loadfile

test: lint unit
	$(TOOLS) MOLECULE_GLOB='tests/molecule/*/molecule.yml' molecule test

test-vm: setup
	$(TOOLS) MOLECULE_GLOB='tests/molecule/*/molecule.yml' SLIPWAY_INVENTORY="$${SLIPWAY_INVENTORY:-$$PWD/.lab/inventory}" \
		molecule test --scenario-name vm

test-life: setup
	$(TOOLS) pytest tests/life --capture=no --exitfirst --tb=short --from-step='$(FROM)'

test-sweep: setup
	$(PYTHON) -m sweep

test-scenarios: setup
	$(PYTHON) -m scenarios.results --run

list-scenarios: setup
	$(PYTHON) -m scenarios.results

test-all: test test-life test-sweep test-scenarios

bench: setup
	$(PYTHON) -m bench $(PARTS)

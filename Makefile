# Paths are relative throughout, so that the checkout's own path may hold spaces.
PYTHON ?= python3
VENV := .tools/venv
PEERS := .tools/peers
RUN := PATH="$$PWD/$(VENV)/bin:$$PATH"

.PHONY: test test-full quick lint demo demo-aws sandbox bench clean

test:
	$(MAKE) --jobs 2 lint .tools/kubernetes.ready .tools/hosts.ready
	$(RUN) python -m pytest --numprocesses 2 --dist worksteal

test-full: export NODEROLL_TEST_FULL = 1
test-full: test

quick: $(VENV)/ready
	$(RUN) ruff check
	$(RUN) python -m pytest --quiet tests/unit

lint: $(VENV)/ready
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) ansible-lint </dev/null

demo: .tools/kubernetes.ready
	@$(RUN) python -m tests.sandbox demo

demo-aws: .tools/kubernetes.ready
	@$(RUN) python -m tests.sandbox demo-aws

sandbox: .tools/kubernetes.ready
	@$(RUN) python -m tests.sandbox serve

bench: .tools/kubernetes.ready $(PEERS)/ready
	@$(RUN) python -m benchmarks.drain
	@$(RUN) python -m benchmarks.plan
	@$(RUN) python -m benchmarks.roll

clean:
	rm -rf .tools

$(VENV)/ready: tests/requirements.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: set PYTHON")'
	$(PYTHON) -m venv --clear $(VENV)
	$(VENV)/bin/python -m pip install --quiet --requirement $<
	touch $@

$(PEERS)/ready: benchmarks/requirements.txt $(VENV)/ready
	$(VENV)/bin/python -m pip install --quiet --upgrade --no-deps --no-compile --target $(PEERS) --requirement $<
	touch $@

.tools/kubernetes.ready: tests/sandbox/binaries.py $(VENV)/ready
	$(VENV)/bin/python -m tests.sandbox.binaries
	touch $@

.tools/hosts.ready: tests/hosts/image.py $(VENV)/ready
	$(VENV)/bin/python -m tests.hosts.image
	test ! -d .tools/host-image || touch $@

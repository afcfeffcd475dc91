# Paths are relative throughout, so that the checkout's own path may hold spaces.
PYTHON ?= python3
VENV := .tools/venv
INSTALLERS := .tools/installers
UV := $(INSTALLERS)/bin/uv --quiet --system-certs --cache-dir .tools/uv-cache
PEERS := .tools/peers
KUBERNETES := .tools/kubernetes-1.34.ready
RUN := PATH="$$PWD/$(VENV)/bin:$$PWD/.tools/linters/bin:$$PATH"

# The other sanity tests fetch their tools from outside the package registries.
NOT_OFFLINE := ansible-doc changelog import pep8 pslint pylint runtime-metadata validate-modules yamllint

# A combination is ANSIBLE_CORE-KUBERNETES_PACKAGE-KUBERNETES.
MATRIX := $(foreach core,2.16 2.22,$(foreach package,31 37,$(foreach server,1.29 1.34,$(core)-$(package)-$(server))))
CORNERS := $(firstword $(MATRIX)) $(lastword $(MATRIX))
part = $(word $(1),$(subst -, ,$*))
python_for_2.16 := 3.10
python_for_2.22 := 3.14

# Or each Python that the linters and the tests start would compile its libraries again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test test-matrix simulate quick lint sanity sanity-full docs demo demo-aws sandbox bench clean
.SECONDARY:
.SECONDEXPANSION:

test:
	$(MAKE) --jobs 3 $(CORNERS:%=versions-%) lint sanity $(KUBERNETES) .tools/kubernetes-1.33.ready .tools/hosts.ready \
		.tools/monitoring.ready
	$(RUN) python -m pytest --numprocesses 4 --dist loadgroup

test-matrix:
	$(MAKE) --jobs 2 --keep-going $(MATRIX:%=versions-%)

versions-%: $(VENV)/ready .tools/venv-$$(call part,1)-$$(call part,2)/ready .tools/kubernetes-$$(call part,3).ready
	NODEROLL_TEST_VENV=$(dir $(word 2,$^)) NODEROLL_TEST_KUBERNETES=$(call part,3) \
		$(VENV)/bin/python -m pytest --quiet -p no:cacheprovider tests/integration/test_versions.py

simulate: $(VENV)/ready
	PYTHONPATH=collections $(VENV)/bin/python -m tests.simulator --rolls 100000

quick: $(VENV)/ready
	$(RUN) ruff check
	$(RUN) python -m pytest --quiet tests/unit

lint: $(VENV)/ready .tools/linters.ready
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) actionlint .github/workflows/*.yml
	$(RUN) ansible-lint </dev/null

sanity: $(VENV)/ready .tools/linters.ready
	$(RUN) sh tests/sanity.sh $(NOT_OFFLINE:%=--skip-test %) </dev/null

sanity-full: $(VENV)/ready .tools/linters.ready
	$(RUN) sh tests/sanity.sh </dev/null

docs: $(VENV)/ready
	PYTHONPATH=collections $(VENV)/bin/python -m tests.reference

demo: $(VENV)/ready $(KUBERNETES)
	@$(RUN) python -m tests.sandbox demo

demo-aws: $(VENV)/ready $(KUBERNETES)
	@$(RUN) python -m tests.sandbox demo-aws

sandbox: $(VENV)/ready $(KUBERNETES)
	@$(RUN) python -m tests.sandbox serve

bench: $(KUBERNETES) $(PEERS)/ready
	@missed=0; for each in drain plan roll; do $(RUN) python -m benchmarks.$$each || missed=1; done; exit $$missed

clean:
	rm -rf .tools

$(INSTALLERS)/ready: tests/installers.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: set PYTHON")'
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile --requirement $<
	touch $@

# conda-forge's Python is optimised. One that pyenv has built takes half as long again for a simulated roll.
$(VENV)/ready: tests/requirements.txt .tools/python-3.11.ready
	$(UV) venv --clear --python .tools/python-3.11/bin/python $(@D)
	$(UV) pip install --python $(@D) --requirement $<
	touch $@

.tools/venv-%/ready: .tools/python-$$(python_for_$$(call part,1)).ready
	$(UV) venv --clear --python $(basename $<)/bin/python $(@D)
	$(UV) pip install --python $(@D) 'ansible-core==$(call part,1).*' 'kubernetes==$(call part,2).*' jmespath
	touch $@

$(PEERS)/ready: benchmarks/requirements.txt $(VENV)/ready
	$(UV) pip install --python $(VENV) --no-deps --target $(PEERS) --requirement $<
	touch $@

.tools/hosts.ready: tests/hosts/image.py $(VENV)/ready
	$(VENV)/bin/python -m tests.hosts.image
	test ! -d .tools/host-image || touch $@

.tools/monitoring.ready: tests/monitoring/programs.py $(VENV)/ready
	$(VENV)/bin/python -m tests.monitoring.programs
	test ! -d .tools/monitoring || touch $@

.tools/%.ready: tests/conda.py $(INSTALLERS)/ready
	$(INSTALLERS)/bin/python -m tests.conda $*
	touch $@

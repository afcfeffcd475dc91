#!/bin/sh
# Lints the collection as it is installed: antsibull-docs, and `ansible-test sanity` with these arguments.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
copy=$work/ansible_collections/noderoll/core
mkdir -p "$copy/tests"
# ansible-test wants a real folder of that name.
cp -R LICENSE README.md docs examples galaxy.yml meta playbooks plugins requirements.txt roles "$copy"
find "$copy" -name __pycache__ -prune -exec rm -r {} +
cd "$copy"
export ANSIBLE_COLLECTIONS_PATH="$work"
antsibull-docs lint-collection-docs --plugin-docs --validate-collection-refs self .
ansible-test sanity --python "$(python -c 'import sys; print(*sys.version_info[:2], sep=".")')" "$@"

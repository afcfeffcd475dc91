"""Python loads this at its start. It keeps on disk what Ansible would compile or parse afresh in each run or task."""

import atexit
import functools
import gc
import hashlib
import marshal
import os
import sys
import zipimport

CACHE = os.environ["TEST_WARM_START_CACHE"]


def remembered(work, key):
    """`key` takes the same arguments as `work`, and gives all that the result depends on."""

    def recall(*arguments, **named):
        file = os.path.join(CACHE, hashlib.sha256(repr((sys.version, key(*arguments, **named))).encode()).hexdigest())
        if not os.path.exists(file):
            result = marshal.dumps(work(*arguments, **named))
            with open(draft := f"{file}.{os.getpid()}", "wb") as stream:
                stream.write(result)
            os.replace(draft, file)  # Other processes read it meanwhile.
        with open(file, "rb") as stream:
            return marshal.loads(stream.read())

    return recall


def remember_packed_modules():
    """Each is unpacked to a new folder."""
    zipimport._compile_source = remembered(
        zipimport._compile_source, lambda path, source: (path.rpartition(".zip")[2], source)
    )


def remember_dataclasses():
    import dataclasses

    compiled = functools.cache(remembered(lambda source: compile(source, "<string>", "exec"), str))
    dataclasses.exec = lambda source, *scopes: exec(compiled(source), *scopes)


def remember_collections():
    """Their source and their routing. Ansible's loader keeps no bytecode."""
    from ansible.utils.collection_loader import _collection_finder as loader

    loader.compile = remembered(compile, lambda source, filename, **_options: (filename, source))
    loader._meta_yml_to_dict = remembered(loader._meta_yml_to_dict, lambda text, _name: text)


def remember_the_roles_templates():
    """A user's may compile differently from one place to the next, and are left alone."""
    from jinja2 import Environment

    afresh = Environment.compile
    recall = remembered(afresh, lambda _environment, source: str(source))

    def compile_template(environment, source, *others, **named):
        is_ours = isinstance(source, str) and "__rolling_node_update_" in source and not others and not named
        return (recall if is_ours else afresh)(environment, source, *others, **named)

    Environment.compile = compile_template


def remember_plain_yaml():
    """Ansible's own settings and the options of its plugins. Playbooks and variables have another loader."""
    import yaml

    afresh = yaml.load
    recall = remembered(lambda text: afresh(text, yaml.CSafeLoader), lambda text: text)

    def load(stream, Loader):
        if Loader is not yaml.CSafeLoader:
            return afresh(stream, Loader)
        return recall(stream.read() if hasattr(stream, "read") else stream)

    yaml.load = load


def share_strings():
    """Each import of a role copies its argument specs, string by string, though none can change."""
    from ansible.module_utils._internal._datatag import _AnsibleTaggedStr

    _AnsibleTaggedStr.__deepcopy__ = lambda text, _memo: text


# These processes end too soon for garbage to matter.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
remember_packed_modules()
remember_dataclasses()
if any(os.path.basename(word) == "ansible-playbook" for word in sys.orig_argv[1:2]):
    remember_collections()
    remember_the_roles_templates()
    remember_plain_yaml()
    share_strings()

"""Python loads this at its start. It keeps on disk what Ansible would compile, parse or pack again in each run."""

import _imp
import _thread
import atexit
import contextlib
import gc
import hashlib
import importlib
import marshal
import os
import sys
import zipimport

CACHE = os.environ["TEST_WARM_START_CACHE"]


def remembered(name, work, key):
    """`key` takes the same arguments as `work`, and gives all that the result depends on."""
    file = os.path.join(CACHE, f"{name}-{sys.hexversion}")
    known = {}

    def read():
        with contextlib.suppress(FileNotFoundError), open(file, "rb") as stream:
            known.update(marshal.loads(stream.read()))

    def recall(*arguments, **named):
        digest = hashlib.sha256(marshal.dumps(key(*arguments, **named), 0)).digest()
        if digest not in known:
            read()
        if digest not in known:
            known[digest] = marshal.dumps(work(*arguments, **named))
            with open(draft := f"{file}.{os.getpid()}.{_thread.get_ident()}", "wb") as stream:
                stream.write(marshal.dumps(known))
            os.replace(draft, file)  # Other processes read it meanwhile.
        return marshal.loads(known[digest])

    return recall


def remember_unpacked_modules():
    """Each is unpacked to a new folder."""
    zipimport._compile_source = remembered(
        "packed", zipimport._compile_source, lambda path, source: (path.rpartition(".zip")[2], source)
    )


def remember_dataclasses():
    import dataclasses

    compiled = remembered("dataclasses", lambda source: compile(source, "<string>", "exec"), str)
    dataclasses.exec = lambda source, *scopes: exec(compiled(source), *scopes)


def remember_patterns():
    """Regular expressions, as the last stage of `re.compile` takes them."""
    import _sre
    from re import _compiler

    def translate(pattern, flags):
        parsed = _compiler._parser.parse(pattern, flags)
        state, names = parsed.state, {number: name for name, number in parsed.state.groupdict.items()}
        code = list(map(int, _compiler._code(parsed, flags)))
        return flags | state.flags, code, state.groups - 1, state.groupdict, tuple(map(names.get, range(state.groups)))

    afresh = _compiler.compile
    recall = remembered("patterns", translate, lambda *both: both)

    def compile_pattern(pattern, flags=0):
        return _sre.compile(pattern, *recall(pattern, flags)) if type(pattern) is str else afresh(pattern, flags)

    _compiler.compile = compile_pattern


def remember_collections():
    """Their source and their routing. Ansible's loader keeps no bytecode."""
    from ansible.utils.collection_loader import _collection_finder as loader

    recall = remembered("collections", compile, lambda source, *_others, **_options: source)

    def compile_anywhere(source, filename, **options):
        """Some tests have a copy of their own."""
        _imp._fix_co_filename(code := recall(source, filename, **options), filename)
        return code

    loader.compile = compile_anywhere
    loader._meta_yml_to_dict = remembered("routing", loader._meta_yml_to_dict, lambda text, _name: text)


def remember_the_roles_templates():
    """A user's may compile differently from one place to the next, and are left alone."""
    from jinja2 import Environment

    afresh = Environment.compile
    recall = remembered("templates", afresh, lambda _environment, source: str(source))

    def compile_template(environment, source, *others, **named):
        is_ours = isinstance(source, str) and "__rolling_node_update_" in source and not others and not named
        return (recall if is_ours else afresh)(environment, source, *others, **named)

    Environment.compile = compile_template


def remember_plain_yaml():
    """Ansible's own settings and the options of its plugins. Playbooks and variables have another loader."""
    import yaml

    afresh = yaml.load
    recall = remembered("yaml", lambda text: afresh(text, yaml.CSafeLoader), lambda text: text)

    def load(stream, Loader):
        if Loader is not yaml.CSafeLoader:
            return afresh(stream, Loader)
        return recall(stream.read() if hasattr(stream, "read") else stream)

    yaml.load = load


def share_packed_modules():
    """Ansible would pack each module once in every run. It locks what it writes here."""
    from ansible import constants

    os.makedirs(shared := os.path.join(CACHE, "ansiballz"), exist_ok=True)
    os.symlink(shared, os.path.join(constants.DEFAULT_LOCAL_TMP, "ansiballz_cache"))


def share_strings():
    """A play of one's own copies the role's argument specs, string by string, though none can change."""
    from ansible.module_utils._internal._datatag import _AnsibleTaggedStr

    _AnsibleTaggedStr.__deepcopy__ = lambda text, _memo: text


# These processes end too soon for garbage to matter.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
remember_unpacked_modules()
remember_patterns()
remember_dataclasses()
if any(os.path.basename(word) == "ansible-playbook" for word in sys.orig_argv[1:2]):
    remember_collections()
    remember_the_roles_templates()
    remember_plain_yaml()
    share_packed_modules()
    share_strings()
    if "AWS_ENDPOINT_URL" in os.environ:
        importlib.import_module("boto3")  # Once, and not in each task.

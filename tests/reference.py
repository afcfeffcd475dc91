"""`make docs`: writes the role's argument specs from its settings, and docs/reference.md from all documentation."""

import importlib
import json
import re
import textwrap

import yaml

from ansible_collections.noderoll.core.plugins.doc_fragments._connection import ModuleDocFragment
from ansible_collections.noderoll.core.plugins.module_utils._settings.declared import LONG_ONLY, PREFIX, SETTINGS
from tests.conda import ROOT

PAGE = ROOT / "docs/reference.md"
SPECS = ROOT / "roles/rolling_node_update/meta/argument_specs.yml"
OPTIONS = "    options:\n"
MODULES = ("k8s_node_drain", "k8s_node_label", "asg_surge")
WHOLE_WORDS = {"break_long_words": False, "break_on_hyphens": False}
INTRODUCTION = f"""# Reference

`make docs` writes this page from the argument specs. [Input](input.md) has the forms of values, and their limits.

## The roll

Each variable is named `{PREFIX}<name>`. The playbooks also take the short name, unless it is shown with the prefix.
"""


def table(options, name_of=str):
    yield "| name | default | meaning |\n|---|---|---|"
    yield from rows(options, name_of)


def rows(options, name_of):
    for name, option in options.items():
        paragraphs = option["description"]
        text = " ".join([paragraphs] if isinstance(paragraphs, str) else paragraphs)
        for key, words in {"choices": "One of", "aliases": "Also named"}.items():
            if key in option:
                text += f" {words} {', '.join(f'C({each})' for each in option[key])}."
        default = option.get("default")
        shown = "" if default is None else f"`{default if isinstance(default, str) else json.dumps(default)}`"
        meaning = re.sub(r"\b(?:RV|[CEMOV])\(([^()]*)\)", r"`\1`", " ".join(text.split())).replace("|", "\\|")
        yield f"| `{name_of(name)}` | {'required' if option.get('required') else shown} | {meaning} |"
        yield from rows(option.get("suboptions", {}), lambda child, parent=name: f"{parent}.{child}")


def variables_of(role):
    specs = yaml.safe_load((ROOT / "roles" / role / "meta/argument_specs.yml").read_text())
    return specs["argument_specs"]["main"]["options"]


def render_specs():
    """What comes before the options is written by hand."""
    lines = []
    for name, setting in SETTINGS.items():
        lines += [f"{PREFIX}{name}:", "  type: raw"]
        if setting.default is not None:
            lines.append(f"  default: {json.dumps(setting.default)}")
        lines += [
            "  description: >-",
            *(f"    {line}" for line in textwrap.wrap(setting.description, 110, **WHOLE_WORDS)),
        ]
    return SPECS.read_text().partition(OPTIONS)[0] + OPTIONS + "".join(f"      {line}\n" for line in lines)


def short(name):
    return name if name.removeprefix(PREFIX) in LONG_ONLY else name.removeprefix(PREFIX)


def render():
    lines = [INTRODUCTION, *table(variables_of("rolling_node_update"), short)]
    lines += ["\n## os_patch\n", *table(variables_of("os_patch"))]
    for name in MODULES:
        module = importlib.import_module(f"ansible_collections.noderoll.core.plugins.modules.{name}")
        lines += [f"\n## {name}\n", *table(yaml.safe_load(module.DOCUMENTATION)["options"])]
    lines += ["\n## Connection options of the Kubernetes modules\n"]
    return "\n".join([*lines, *table(yaml.safe_load(ModuleDocFragment.DOCUMENTATION)["options"]), ""])


if __name__ == "__main__":
    SPECS.write_text(render_specs())
    PAGE.write_text(render())

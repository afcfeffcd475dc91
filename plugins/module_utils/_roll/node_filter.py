"""A JMESPath test on a Node."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._errors import InputError, MissingPackage
from .._kube.objects import Json

try:
    import jmespath
    from jmespath.exceptions import JMESPathError
except ImportError:
    HAS_JMESPATH = False
else:
    HAS_JMESPATH = True

_NODE_FIELDS = ("apiVersion", "kind", "metadata", "spec", "status")
# In these kinds of expression every operand starts from the Node. In the rest, only the first does.
_PARALLEL = {"and_expression", "or_expression", "not_expression", "comparator", "function_expression"}


class NodeFilter:
    def __init__(self, text: Any) -> None:
        if not HAS_JMESPATH:
            raise MissingPackage("jmespath")
        try:
            self._expression = jmespath.compile(str(text))
        except JMESPathError as error:
            raise InputError(f"it is not JMESPath. {error}") from None
        # `version != "v1"` is valid, compares with a field that is not there, and so would select every Node.
        for name in _fields_of_the_node(self._expression.parsed):
            if name not in _NODE_FIELDS:
                raise InputError(
                    f"a Node has no field {name!r}. Paths begin with metadata, spec or status, "
                    "text goes in 'single quotes', and numbers and booleans in `backticks`."
                )

    def matches(self, node: Json) -> bool:
        try:
            answer = self._expression.search(node)
        except (JMESPathError, TypeError) as error:
            raise InputError(f"node_filter: it fails on node {node['metadata']['name']}. {error}") from None
        return answer is not False and answer not in (None, "", [], {})


def _fields_of_the_node(tree: Any) -> Iterator[str]:
    if tree["type"] == "field":
        yield tree["value"]
    elif tree["type"] != "expref":
        for child in tree["children"] if tree["type"] in _PARALLEL else tree["children"][:1]:
            if isinstance(child, dict):
                yield from _fields_of_the_node(child)

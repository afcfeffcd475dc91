# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _strategy
short_description: Private, readies Ansible for a strategy of noderoll's playbook
version_added: 0.1.0
author: The noderoll maintainers (!UNKNOWN)
description:
  - This is a part of the playbook and may change in any release.
  - Under C(host_pinned), Ansible goes through the play's hosts every millisecond, which keeps a core busy.
    For that play, this raises C(internal_poll_interval) to 20 ms. Only a lookup runs in Ansible's main process.
options:
  _terms:
    description: The strategy of the play that is about to begin.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Use the playbook instead
  ansible.builtin.import_playbook: noderoll.core.roll_nodes
"""

RETURN = r"""
_raw:
  description: The strategy, as it was given.
  type: list
  elements: str
"""

from typing import Any

from ansible import constants
from ansible.plugins.lookup import LookupBase

_POLL_SECONDS = 0.02


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: Any = None, **options: Any) -> list[str]:
        interval = constants.config.get_config_value("DEFAULT_INTERNAL_POLL_INTERVAL")
        if terms[0].endswith("host_pinned"):
            interval = max(interval, _POLL_SECONDS)
        constants.DEFAULT_INTERNAL_POLL_INTERVAL = interval
        return terms

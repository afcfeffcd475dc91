"""Documentation that the Kubernetes modules share."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  kubeconfig:
    description:
      - The path of a kubeconfig, or its content as a mapping.
      - Without it, E(KUBECONFIG) is used, then C(~/.kube/config), then the service account of the pod that
        Ansible runs in.
      - The credentials in a mapping are kept out of results and logs.
    type: raw
  context:
    description: The context to use, instead of the kubeconfig's current one.
    type: str
  host:
    description: The URL of the API server. With a token, a password or a client certificate, no kubeconfig is read.
    type: str
  api_key:
    description: A bearer token, without the word C(Bearer).
    type: str
  username:
    description: The user name, for basic authentication.
    type: str
  password:
    description: The password, for basic authentication.
    type: str
  validate_certs:
    description:
      - Whether to verify the server's certificate. It is verified unless this or the kubeconfig says otherwise.
    type: bool
    aliases: [verify_ssl]
  ca_cert:
    description: The path of the certificate authority that signed the server's certificate.
    type: path
    aliases: [ssl_ca_cert]
  client_cert:
    description: The path of a client certificate.
    type: path
    aliases: [cert_file]
  client_key:
    description: The path of the client certificate's key.
    type: path
    aliases: [key_file]
  proxy:
    description:
      - The URL of a proxy. Without it, the kubeconfig's C(proxy-url) is used, then E(HTTPS_PROXY) unless
        the server is on loopback.
      - A SOCKS proxy needs the Python package C(PySocks).
    type: str
  no_proxy:
    description:
      - Hosts, domains and networks to reach without the proxy, with commas. For E(HTTPS_PROXY), E(NO_PROXY) is
        the default.
    type: str
  proxy_headers:
    description: Headers for the proxy. Their variables begin with C(K8S_AUTH_PROXY_HEADERS_).
    type: dict
    suboptions:
      proxy_basic_auth:
        description: C(user:password) for the header C(Proxy-Authorization).
        type: str
      basic_auth:
        description: C(user:password) for the header C(Authorization).
        type: str
      user_agent:
        description: The header C(User-Agent).
        type: str
  persist_config:
    description:
      - Whether the tokens that an C(auth-provider) renews are saved to the kubeconfig, as kubectl does. They are,
        unless this is V(false).
    type: bool
  impersonate_user:
    description: The user to act as, instead of the kubeconfig's C(as).
    type: str
  impersonate_groups:
    description: The groups to act as, instead of the kubeconfig's C(as-groups).
    type: list
    elements: str
attributes:
  check_mode:
    description: Predicts the changes and writes nothing.
    support: full
  diff_mode:
    description: Shows what changes on each node.
    support: full
  action:
    description:
      - On the controller, the module runs inside Ansible's own process, unless the task uses C(become) or
        C(async).
    support: full
  action_group:
    description:
      - Takes defaults from C(group/noderoll.core.k8s), and connection options from C(group/kubernetes.core.k8s)
        too.
    support: full
    membership: [noderoll.core.k8s]
requirements:
  - python >= 3.9
  - kubernetes >= 31
notes:
  - Each connection option, and each alias, can be set by a variable of its name in capitals after C(K8S_AUTH_),
    such as E(K8S_AUTH_CONTEXT).
  - When the server rejects credentials in mid-task, they are loaded again, so an exec plugin's token is renewed.
"""

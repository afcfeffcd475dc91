from ansible_collections.noderoll.core.plugins.module_utils._secrets import find_secrets, mask


def test_only_credentials_are_found():
    user = {
        "token": "t0ken",
        "tokenFile": "/path",
        "client-key-data": "k3y",
        "exec": {"env": [{"name": "AWS_SECRET_ACCESS_KEY", "value": "aws"}, {"name": "AWS_PROFILE", "value": "prod"}]},
    }
    options = {"proxy": "http://ann:pw@proxy:3128", "kubeconfig": {"users": [{"name": "default", "user": user}]}}

    assert set(find_secrets(options)) == {"t0ken", "k3y", "aws", "pw"}


def test_the_longest_secret_is_masked_whole_at_any_depth():
    assert mask({"a": [{"b": "x abcdef"}], "n": 1}, {"abc", "abcdef"}) == {"a": [{"b": "x ********"}], "n": 1}

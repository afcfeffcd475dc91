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


def test_the_secrets_among_a_plugins_arguments_are_found():
    arguments = ["get-token", "--client-id=app", "--client-secret=one", "--password", "two", "--use-token", "--verbose"]

    assert set(find_secrets({"args": arguments})) == {"one", "two"}


def test_the_longest_secret_is_masked_whole():
    assert mask("x-abcdefgh", {"abcdef", "abcdefgh"}) == "x-********"


def test_a_short_secret_is_masked_only_where_it_stands_alone():
    assert mask("http://ann:prod@proxy prod-00 product", {"prod"}) == "http://ann:********@proxy prod-00 product"

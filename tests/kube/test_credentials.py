from pdbctl.kube.credentials import proxy_for


def test_the_proxy_is_chosen_as_kubectl_does(environment):
    environment(HTTPS_PROXY="proxy.example:3128", NO_PROXY="192.0.2.0/24, .internal.example")
    assert proxy_for("https://api.example") == "http://proxy.example:3128"
    direct = [
        "https://192.0.2.7:6443",
        "https://api.internal.example",
        "https://127.0.0.1",
        "http://api.example",
    ]
    assert [proxy_for(url) for url in direct] == [None] * 4

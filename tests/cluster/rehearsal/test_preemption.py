"""A pod that fits nowhere takes the place of one with a lower priority."""

from tests.cluster.rehearsal.helpers import (
    app,
    assert_finishes,
    checked,
    dark_in,
    protect,
    stuck_in,
    upgrade_first_node,
)


def fill_with_placeholders(pool, priority, policy):
    important = priority("important", 100, preemptionPolicy=policy)
    pool.start_on(pool.node, app(pool, "web", 2, "2", important))
    pool.start_on(pool.nodes[1], app(pool, "placeholder", 2, "2", priority("spare", -10)))
    protect(pool.space, "web")


def test_placeholders_make_room(pool, priority, forecast, cli):
    fill_with_placeholders(pool, priority, "PreemptLowerPriority")
    report = forecast(pool.node, expect=0)
    assert_finishes(report)
    assert "web" not in dark_in(report)
    assert checked(cli, pool.node, "NowhereToGo") == set()
    happened = upgrade_first_node(pool, patience=4)
    assert happened.stuck == set()
    assert "web" not in happened.dark


def test_a_pod_that_never_preempts_sticks_beside_placeholders(pool, priority, forecast, cli):
    fill_with_placeholders(pool, priority, "Never")
    assert stuck_in(forecast(pool.node, expect=1)) == {"web": ("will", "NowhereToGo")}
    assert checked(cli, pool.node, "NowhereToGo") == {"web"}
    assert upgrade_first_node(pool, patience=2).stuck == {"web"}


def start_rivals(pool, priority, of_cart, of_mail):
    """One of the two on the second node has to go, if `api` is to run there."""
    pool.start_on(pool.node, app(pool, "api", 1, "2", priority("api", 100)))
    cart = app(pool, "cart", 1, "2", priority("cart", of_cart))
    mail = app(pool, "mail", 1, "2", priority("mail", of_mail))
    pool.start_on(pool.nodes[1], cart, mail)


def test_the_victim_is_the_pod_with_the_lowest_priority(pool, priority, forecast, cli):
    start_rivals(pool, priority, of_cart=20, of_mail=10)
    assert dark_in(forecast(pool.node)) == {"api": "will", "mail": "will"}
    assert checked(cli, pool.node, "GoesDark") == {"api", "mail"}
    assert upgrade_first_node(pool, patience=4).dark == {"api", "mail"}


def test_among_equals_the_victim_is_the_pod_that_no_pdb_needs(space, pool, priority, forecast):
    start_rivals(pool, priority, of_cart=10, of_mail=10)
    protect(space, "mail", minAvailable=1)
    assert dark_in(forecast(pool.node)) == {"api": "will", "cart": "will"}
    assert upgrade_first_node(pool, patience=4).dark == {"api", "cart"}


def test_there_is_no_victim_while_a_node_has_room(pool, priority, forecast, cli):
    start_rivals(pool, priority, of_cart=20, of_mail=10)
    pool.grow(cpu="4")
    report = forecast(pool.node)
    assert_finishes(report)
    assert dark_in(report) == {"api": "will"}
    assert checked(cli, pool.node, "GoesDark") == {"api"}
    assert upgrade_first_node(pool) == (set(), {"api"})

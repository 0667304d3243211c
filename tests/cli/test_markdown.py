"""The checklists of `-o markdown`, as a real parser reads them."""

import re
import shlex

import pytest
from markdown_it import MarkdownIt

from pdbctl.check.codes import Code, Severity
from pdbctl.cli.drains import checklist
from pdbctl.cli.markdown import as_text
from pdbctl.logs import printable
from pdbctl.tracking.report import (
    Draining,
    DrainsReport,
    Finished,
    PodLeft,
    ShownBlock,
    ShownOutage,
)
from tests.dumps import Dump

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
OUR_BLOCKS = {"heading", "paragraph", "bullet_list", "list_item", "inline", "fence"}
# The parser knows nothing of these, but GitHub links them wherever they are not code.
LINKED_BY_GITHUB = re.compile(r"@\w|https?://|www\.|#\d|GH-\d|:smile:")
TEXTS = [
    "[x](y)",
    "![x](y)",
    "<img>",
    "<!-- x",
    "a | b",
    "`",
    "`a` ``@team`` ```",
    "``pdbctl a`@team",
    "a\n\n# b\n- c",
    "https://example.com/a_b",
    "www.example.com",
    "#12",
    "GH-12",
    "@team",
    "&#64;team &amp;",
    ":smile:",
    "**a** _b_ ~~c~~",
    "a\\",
]
STARTED = "2026-12-25T22:00:00Z"


def inline_tokens(markdown):
    return [child for token in PARSER.parse(markdown) for child in token.children or ()]


def lines(markdown):
    """The text of each heading, paragraph and item, as a reader sees it."""
    inlines = (token for token in PARSER.parse(markdown) if token.type == "inline")
    return ["".join(child.content for child in inline.children) for inline in inlines]


def outline(markdown):
    """The headings, and the titles of the items under them."""
    return re.findall(r"^(?:## |- \[ \] \*\*)(.*?)\**$", markdown, re.MULTILINE)


def assert_stays_text(text, markdown):
    blocks = {re.sub("_(open|close)$", "", token.type) for token in PARSER.parse(markdown)}
    assert blocks <= OUR_BLOCKS
    tokens = inline_tokens(markdown)
    assert {token.type for token in tokens} <= {
        "text",
        "code_inline",
        "strong_open",
        "strong_close",
    }
    titles = sum(line.startswith("[ ] ") for line in lines(markdown))
    assert sum(token.type == "strong_open" for token in tokens) == titles
    for token in tokens:
        assert token.type != "text" or not LINKED_BY_GITHUB.search(token.content)
    assert any(printable(text) in line for line in lines(markdown))


def failing_to_sync(name, message, namespace="shop", dump=None):
    dump = shut(dump or Dump("a1", "a2"), name, namespace)
    failure = {"type": "DisruptionAllowed", "status": "False", "reason": "SyncFailed"}
    dump.find("PodDisruptionBudget", name)["status"]["conditions"] = [
        failure | {"message": message}
    ]
    return dump


def shut(dump, name, namespace):
    dump.app(name, ["a1", "a2"], cpu="0", namespace=namespace)
    dump.pdb(name, {"namespace": namespace}, minAvailable=2)
    return dump.counted(name, pods=2, healthy=2, required=2)


def two_teams():
    """`blog` has only an outage. `shop` has one too, and a block."""
    dump = Dump("a1", "a2").app("lone", ["a1"], namespace="blog").app("cart", ["a1"])
    return shut(dump, "web", "shop")


def drains_of(name, message):
    outage = ShownOutage(name, name, STARTED, 53, message, approximate=False)
    held = PodLeft(name, name, Code.NO_HEADROOM, message, message, Severity.TEMPORARY)
    finished = Finished(
        node=name,
        started=STARTED,
        seconds=61,
        outcome="drained",
        pods_moved=3,
        pods_left=0,
        blocks=[ShownBlock(name, name, "NoHeadroom", 30)],
        dark=[outage],
        approximate=False,
        waited=0,
        surged=0,
    )
    draining = Draining(name, seconds=40, pods_moved=1, pods=[held], dark=[outage])
    return DrainsReport([draining], [finished], notes=[f"about {message}"], not_checked=[])


@pytest.fixture
def markdown(on_a_dump):
    def markdown(verb, dump, *flags):
        trials = ["--trials=2"] if verb == "rehearse" else []
        return on_a_dump(verb, dump, "-o", "markdown", *trials, *flags)

    return markdown


@pytest.mark.parametrize("verb", ["check", "rehearse", "nodes"])
@pytest.mark.parametrize("text", TEXTS)
def test_a_name_and_a_message_stay_text(markdown, verb, text):
    assert_stays_text(text, markdown(verb, failing_to_sync(text, "no scale")).out)
    assert_stays_text(text, markdown(verb, failing_to_sync("web", text)).out)


@pytest.mark.parametrize("text", TEXTS)
def test_a_drains_names_and_messages_stay_text(capsys, text):
    for report in (drains_of(text, "It is slow."), drains_of("web", text)):
        checklist.show(report, since=3600)
        assert_stays_text(text, capsys.readouterr().out)


def test_a_command_stays_in_its_fence_and_can_be_pasted(markdown):
    name = "a ``` b"
    tokens = PARSER.parse(markdown("nodes", shut(Dump("a1", "a2"), name, "shop")).out)
    [fence] = [token for token in tokens if token.type == "fence"]
    assert any(word.endswith(name) for word in shlex.split(fence.content))


def test_a_command_within_a_sentence_is_code():
    tokens = inline_tokens(as_text("Ask `pdbctl plan -n <a>`, and not `[b](c)`."))
    assert [(token.type, token.content) for token in tokens] == [
        ("text", "Ask "),
        ("code_inline", "pdbctl plan -n <a>"),
        ("text", ", and not `[b](c)`."),
    ]


def test_check_has_a_section_for_each_namespace_with_blocks_first(markdown):
    done = markdown("check", two_teams())
    assert done.code == 1
    assert lines(done.out)[0].startswith(
        "2 pods cannot be evicted, 2 of them permanently. 2 workloads would go dark."
    )
    assert outline(done.out) == [
        "shop",
        "NeverAllowsEviction: pdb/web in shop",
        "GoesDark: Deployment/cart in shop",
        "blog",
        "GoesDark: Deployment/lone in blog",
    ]


def test_a_summary_with_no_block_still_counts_outages(on_a_dump):
    dump = Dump("a1", "a2").app("cart", ["a1"])
    assert "1 workload would go dark." in on_a_dump("check", dump).out
    assert "1 workload will go dark." in on_a_dump("rehearse", dump, "--trials=2").out


def test_a_section_refers_to_no_other(markdown):
    long_message = "no scale " * 20
    dump = failing_to_sync("db", long_message, "data", failing_to_sync("web", long_message))
    assert markdown("nodes", dump).out.count("Kubernetes cannot work out this budget") == 2


def test_a_namespace_limits_what_rehearse_lists_and_not_what_it_plays(markdown, on_a_dump):
    done = markdown("rehearse", two_teams(), "-n", "blog")
    assert done.code == 1
    assert lines(done.out)[0] == "The upgrade of 2 nodes sticks. 3 workloads will go dark."
    heading, outage, last_heading = outline(done.out)
    assert last_heading == "Left out or assumed"
    assert (heading, outage.partition(" (")[0]) == ("blog", "Will go dark: blog/Deployment/lone")
    flags = ("--trials=2", "-o", "json")
    whole = on_a_dump("rehearse", two_teams(), *flags).json
    listed = on_a_dump("rehearse", two_teams(), *flags, "-n", "blog").json
    own = [outage for outage in whole["dark"] if outage["namespace"] == "blog"]
    assert listed == whole | {"stuck": [], "dark": own}


def test_the_checklist_of_drains(capsys):
    checklist.show(drains_of("web", "It is slow."), since=3600)
    printed = capsys.readouterr().out
    assert lines(printed)[:2] == [
        "Draining now: 1 node, with 1 outage so far.",
        "1 drain ended in the last 1h, with 1 outage (53s dark in all).",
    ]
    assert outline(printed) == [
        "web",
        "Holds the drain of web (NoHeadroom)",
        "Held the drain of web for 30s: pdb/web (NoHeadroom)",
        "Went dark: web, for 53s",
        "Went dark: web, for 53s",
        "Left out or assumed",
    ]


def test_markdown_cannot_be_watched(command):
    done = command("--watch", "-o", "markdown", "--kubeconfig=/dev/null", verb="drains")
    assert done.code == 2
    assert "-o markdown is printed once" in done.err

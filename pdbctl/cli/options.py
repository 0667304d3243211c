"""The flags that several commands share, other than settings."""

from typing import Annotated, Literal

from typer import Option

from pdbctl.check.codes import Code
from pdbctl.errors import UserError
from pdbctl.model.values import parse_timeout, without_password
from pdbctl.settings.model import Settings

NamespaceOption = Annotated[
    str | None,
    Option(
        "--namespace",
        "-n",
        metavar="NAME",
        help="Only this namespace, in scope or not. With -f: that of objects that have none.",
    ),
]
AllNamespacesOption = Annotated[
    bool, Option("--all-namespaces", "-A", help="Every namespace, in scope or not.")
]
FilesOption = Annotated[
    list[str] | None,
    Option(
        "--filename",
        "-f",
        metavar="PATH",
        help="Read this file or folder (- is standard input) instead of a cluster. Repeatable.",
    ),
]
KustomizeOption = Annotated[
    list[str] | None,
    Option(
        "--kustomize", "-k", metavar="DIR", help="Build and read this kustomization. Repeatable."
    ),
]
AutoscaledOption = Annotated[
    bool | None,
    Option(
        "--autoscaled/--no-autoscaled",
        help="Count an empty copy of any node as room. Default: only of Karpenter's nodes.",
        show_default=False,
    ),
]
AskAdmissionOption = Annotated[
    bool,
    Option(
        "--ask-admission/--no-ask-admission",
        help="Ask the API server, by a dry-run create, whether each moved pod would be admitted.",
    ),
]
_PLATFORM_HELP = (
    "What drains the nodes: kubectl, in-place, eks, gke, aks, karpenter or cluster-autoscaler. "
    "With auto, each node's labels say."
)
PlatformOption = Annotated[
    Literal["auto", "kubectl", "in-place", "eks", "gke", "aks", "karpenter", "cluster-autoscaler"],
    Option(case_sensitive=False, metavar="NAME", help=_PLATFORM_HELP),
]
IgnoreOption = Annotated[
    list[str] | None, Option(metavar="CODE", help="Waive findings with this code. Repeatable.")
]
ReportFormatOption = Annotated[
    Literal["table", "json", "markdown"],
    Option("--output", "-o", case_sensitive=False, help="How to print."),
]
NodeSelectorOption = Annotated[
    str | None,
    Option(
        "--selector",
        "-l",
        metavar="LABELS",
        help="The nodes with these labels. Default: every node.",
    ),
]
ListedNamespaceOption = Annotated[
    str | None,
    Option(
        "--namespace",
        "-n",
        metavar="NAME",
        help="List only this namespace's entries. The verdict is still for all.",
    ),
]
DumpsOption = Annotated[
    list[str] | None,
    Option(
        "--filename",
        "-f",
        metavar="PATH",
        help="Read this dump, or manifests to try on it (- is standard input). Repeatable.",
    ),
]


def duration_of(flag: str, text: str) -> float:
    try:
        return parse_timeout(text)
    except ValueError as error:
        raise UserError(f"bad value {text!r} for {flag}: {error}") from None


def codes_to_ignore(given: list[str] | None) -> frozenset[Code]:
    """The codes that `--ignore` names. Each value may list several, with commas between them."""
    codes_by_word = {code.lower(): code for code in Code}
    words = [word.strip() for value in given or () for word in value.split(",") if word.strip()]
    for word in words:
        if word.lower() not in codes_by_word:
            raise UserError(f"bad value {word!r} for --ignore: expected one of {', '.join(Code)}")
    return frozenset(codes_by_word[word.lower()] for word in words)


def kubectl_for(settings: Settings) -> list[str]:
    """The first words of a suggested command, with the flags that reach the same cluster."""
    server = without_password(settings.apiserver)
    flags = {"kubeconfig": settings.kubeconfig, "context": settings.context, "server": server}
    return ["kubectl", *(f"--{flag}={value}" for flag, value in flags.items() if value)]

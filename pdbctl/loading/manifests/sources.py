"""Folders that are not plain manifests: a kustomization, and a Helm chart."""

import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from subprocess import PIPE, SubprocessError, run
from typing import BinaryIO

import yaml

from pdbctl.errors import UserError
from pdbctl.loading.manifests import yaml_values

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
# With any of these, the files alone are not what would be applied.
_TRANSFORMS = (
    *("patches", "patchesStrategicMerge", "patchesJson6902", "replicas", "components"),
    *("labels", "commonLabels", "replacements", "transformers", "generators", "helmCharts"),
)
_FLUX = re.compile(rb"^(?:\{.*)?\"?apiVersion\W+kustomize\.toolkit\.fluxcd\.io/", re.MULTILINE)
_BUILD_DEADLINE = 120


def is_kustomization(path: Path) -> bool:
    """Whether the file is kustomize's, and not Flux's Kustomization under the same name."""
    return path.name in KUSTOMIZATIONS and not _FLUX.search(path.read_bytes())


def refuse_if_unrendered(path: Path) -> None:
    """Raises if the file is a Helm chart's, or a kustomization that has to be built."""
    if path.name == "Chart.yaml":
        raise UserError(
            f"{path.parent} is a Helm chart; use `helm template {path.parent} | pdbctl ... -f -`"
        )
    if not is_kustomization(path):
        return
    if why := _why_it_needs_building(path):
        raise UserError(
            f"{path} has {why}, so its files are not what is applied; use `-k {path.parent}`"
        )


def namespaces_set_by(kustomizations: Iterable[Path]) -> dict[Path, str]:
    """The namespace that they set for each file or folder that they list. The outermost wins."""
    imposed: dict[Path, str] = {}
    for path in sorted(kustomizations, key=lambda path: len(path.parts)):
        content = _fields_of(path)
        namespace = imposed.get(path.parent.resolve()) or str(content.get("namespace") or "")
        imposed |= dict.fromkeys(_resources(path, content), namespace)
    return imposed


def build(folder: str, output: BinaryIO) -> Path:
    """Builds the kustomization into `output`, and returns the path of its own file."""
    candidates = (Path(folder, name) for name in KUSTOMIZATIONS)
    source = next((path for path in candidates if path.is_file()), None)
    if source is None:
        raise UserError(f"{folder}: no kustomization.yaml in this folder")
    program = shutil.which("kustomize") or shutil.which("kubectl")
    if program is None:
        raise UserError("-k needs kustomize or kubectl on PATH")
    verb = "build" if Path(program).name == "kustomize" else "kustomize"
    try:
        command = [program, verb, str(Path(folder).absolute())]
        run(command, input=b"", stdout=output, stderr=PIPE, check=True, timeout=_BUILD_DEADLINE)
    except SubprocessError as error:
        complaint = (getattr(error, "stderr", b"") or b"").decode(errors="replace").strip()
        raise UserError(f"cannot build {folder}: {complaint[-1000:] or error}") from None
    output.seek(0)
    return source


def _fields_of(path: Path) -> dict[str, object]:
    for content, _ in yaml_values.documents(path.read_bytes()):
        return content if isinstance(content, dict) else {}
    return {}


def _resources(path: Path, content: dict[str, object]) -> Iterator[Path]:
    for key in ("resources", "bases"):
        names = content.get(key)
        if not isinstance(names, list):
            continue
        for name in names:
            usable_name = str(name).replace("\0", "")  # no path can hold a null
            yield (path.parent / usable_name).resolve()


def _why_it_needs_building(path: Path) -> str | None:
    try:
        content = _fields_of(path)
    except yaml.YAMLError:
        return "invalid YAML"
    if used := [key for key in _TRANSFORMS if content.get(key)]:
        return ", ".join(used)
    for target in _resources(path, content):
        if not (target.is_relative_to(path.parent.resolve()) and target.exists()):
            return "resources outside its folder"
    return None

"""`python -m provingfleet.sandbox.generate [--check]` writes the checkout's derived files."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import yaml

from provingfleet.api.crds import definitions
from provingfleet.api.reference import reference
from provingfleet.sandbox.tools import ensure_tools

_CHART = Path("helm/provingfleet")
_SOURCE, _PROTO = Path("operator"), "provingfleet/clients/cuzk/proving.proto"


def generated() -> Iterator[tuple[Path, str]]:
    """In order: the manifests are rendered from the chart as it then stands on disk."""
    crds = definitions()
    for name, text in crds.items():
        yield Path("crds", name), text
    # A template, because Helm never upgrades what is in a chart's crds/.
    template = "{{- if .Values.crds.install }}\n" + "".join(crds.values()) + "{{- end }}\n"
    yield _CHART / "templates/crds.yaml", template
    gateway = yaml.safe_dump(yaml.safe_load((_CHART / "values.yaml").read_text())["gateway"])
    note = "# Generated from values.yaml by `make generate`.\n"
    yield _CHART / "files/gateway-defaults.yaml", note + gateway
    yield Path("manifests/base/provingfleet.yaml"), _rendered()
    yield Path("docs/reference/fields.md"), reference()
    yield from _compiled()


def _compiled() -> Iterator[tuple[Path, str]]:
    with tempfile.TemporaryDirectory() as out:
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{_SOURCE}"]
        subprocess.run([*protoc, f"--python_out={out}", f"--pyi_out={out}", _PROTO], check=True)
        for path in sorted(Path(out).rglob("*_pb2.*")):
            yield _SOURCE / path.relative_to(out), path.read_text()


def _rendered() -> str:
    helm = ensure_tools("helm")["helm"]
    namespace = "provingfleet-system"
    done = subprocess.run(
        [helm, "template", "provingfleet", _CHART, "--namespace", namespace],
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return (
        f"# Generated from {_CHART} by `make generate`.\n---\n"
        f"apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {namespace}\n{done.stdout}"
    )


def main(check: bool) -> None:
    for path, text in generated():
        if path.exists() and path.read_text() == text:
            continue
        if check:
            sys.exit(f"{path} is stale: run `make generate`")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        print(f"wrote {path}")


if __name__ == "__main__":
    main(check="--check" in sys.argv)

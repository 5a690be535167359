"""The fields of a kubeconfig's entries, and the combinations that kubectl refuses."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    Base64Bytes,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from yarl import URL


class LoginError(Exception):
    """Why no connection can be made. Its text never quotes a credential."""


def _beside_its_file(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "") / path


File = Annotated[Path, AfterValidator(_beside_its_file)]


class Entry(BaseModel):
    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"), frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_is_unset(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value not in (None, "")}

    def _at_most_one(self, *names: str) -> None:
        fields = type(self).model_fields
        given = [str(fields[name].alias) for name in names if getattr(self, name)]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} exclude each other, so keep one")


E = TypeVar("E", bound=Entry)


def validated(kind: type[E], body: Any, what: str, directory: Path | None = None) -> E:
    """Relative paths in `body` start from `directory`."""
    try:
        return kind.model_validate(body, context=directory)
    except ValidationError as error:
        first = error.errors()[0]
        parts = (what, ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, "))
        raise LoginError(": ".join(filter(None, parts))) from None


class Extension(Entry):
    name: str = ""
    extension: Any = None


class Server(Entry):
    """An entry of `clusters`."""

    server: str
    tls_server_name: str | None = None
    insecure_skip_tls_verify: bool = False
    certificate_authority: File | None = None
    certificate_authority_data: Base64Bytes | None = None
    proxy_url: str | None = None
    disable_compression: bool = False
    extensions: list[Extension] = []

    @field_validator("server")
    @classmethod
    def _is_an_address(cls, text: str) -> str:
        url = web_address(text)
        if url is None or url.user or url.password:
            raise ValueError("write it as https://HOST[:PORT][/PATH], with no user or password")
        return str(url.with_query(None).with_fragment(None)).rstrip("/")

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        self._at_most_one(
            "certificate_authority", "certificate_authority_data", "insecure_skip_tls_verify"
        )
        return self


class Variable(Entry):
    name: str
    value: str = ""


class Exec(Entry):
    command: str
    args: list[str] = []
    env: list[Variable] = []
    api_version: Literal[
        "client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"
    ] = Field(alias="apiVersion")
    install_hint: str = Field("", alias="installHint")
    provide_cluster_info: bool = Field(False, alias="provideClusterInfo")
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = Field(
        "IfAvailable", alias="interactiveMode"
    )

    @field_validator("command")
    @classmethod
    def _bare_or_beside_its_file(cls, command: str, info: ValidationInfo) -> str:
        return str(_beside_its_file(Path(command), info)) if "/" in command else command


class AuthProvider(Entry):
    name: str
    config: dict[str, str] = {}

    @field_validator("name")
    @classmethod
    def _is_still_in_kubectl(cls, name: str) -> str:
        if name != "oidc":
            raise ValueError(f"kubectl has no provider {name}, so use your cloud's exec plugin")
        return name


class User(Entry):
    token: str | None = None
    token_file: File | None = Field(None, alias="tokenFile")
    client_certificate: File | None = None
    client_certificate_data: Base64Bytes | None = None
    client_key: File | None = None
    client_key_data: Base64Bytes | None = None
    username: str = ""
    password: str = ""
    as_user: str | None = Field(None, alias="as")
    as_uid: str | None = None
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}
    auth_provider: AuthProvider | None = None
    exec: Exec | None = None

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        self._at_most_one("token", "username")
        self._at_most_one("token_file", "username")
        self._at_most_one("client_certificate", "client_certificate_data")
        self._at_most_one("client_key", "client_key_data")
        self._at_most_one("auth_provider", "exec")
        certified = self.client_certificate or self.client_certificate_data
        if certified and not (self.client_key or self.client_key_data):
            raise ValueError("a client certificate needs client-key or client-key-data")
        if (self.as_uid or self.as_groups or self.as_user_extra) and not self.as_user:
            raise ValueError("as-uid, as-groups and as-user-extra need a user name in `as`")
        return self


class Context(Entry):
    cluster: str
    user: str | None = None
    namespace: str = "default"


def web_address(text: str) -> URL | None:
    """None unless it is an http or https URL. A parser's error could quote a password."""
    try:
        url = URL(text)
        return url if url.scheme in ("http", "https") and url.host and url.port else None
    except ValueError:
        return None


def read(path: Path, field: str) -> bytes:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise LoginError(f"{field}: cannot read {path}: {error.strerror}") from None
    if not content.strip():
        raise LoginError(f"{field}: {path} is empty")
    return content

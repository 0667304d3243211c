"""What a request can fail with. The type comes from the Status body, not the code alone."""

from typing import Any

import msgspec

from pdbctl.core.errors import UserError
from pdbctl.runtime.informer import ExpiredError

_LONGEST_RETRY_AFTER = 300


class KubeError(UserError):
    retry_after: float = 0
    # Whether a write that failed this way may have been applied all the same.
    may_have_landed = True
    # Whether trying again can help, without anyone changing something.
    is_transient = True


class UnreachableError(KubeError):
    pass


class UnreadableError(KubeError):
    pass


class NotLeadingError(KubeError):
    may_have_landed = False


class ApiError(KubeError):
    def __init__(self, code: int, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.code = code
        self.retry_after = retry_after
        self.may_have_landed = code >= 500
        self.is_transient = code >= 500 or code in (409, 429)


class NotFoundError(ApiError):
    pass


class ConflictError(ApiError):
    pass


class AlreadyExistsError(ApiError):
    pass


class ForbiddenError(ApiError):
    pass


class NamespaceTerminatingError(ApiError):
    pass


class GoneError(ApiError, ExpiredError):
    pass


class _Cause(msgspec.Struct):
    reason: str = ""


class _Details(msgspec.Struct):
    causes: list[_Cause] = []


class _Status(msgspec.Struct):
    code: int = 500
    reason: str = ""
    message: str = ""
    details: _Details | None = None


def from_status(doing: str, body: Any, code: int | None = None, retry_after: str = "") -> ApiError:
    """`doing` names the verb and the resource. The body need not be a Status, or JSON."""
    try:
        status = msgspec.json.decode(body, type=_Status)
    except (msgspec.DecodeError, UnicodeDecodeError):
        status = _Status(message=bytes(body)[:200].decode(errors="replace").strip())
    code = code or status.code
    causes = {cause.reason for cause in status.details.causes} if status.details else set()
    by_code = {403: ForbiddenError, 404: NotFoundError, 409: ConflictError, 410: GoneError}
    error_type = by_code.get(code, ApiError)
    if status.reason == "AlreadyExists":
        error_type = AlreadyExistsError
    elif "NamespaceTerminating" in causes:
        error_type = NamespaceTerminatingError
    elif "ResourceVersionTooLarge" in causes:  # etcd was restored from a backup
        error_type = GoneError
    wait = (
        min(int(retry_after), _LONGEST_RETRY_AFTER) if retry_after.isdecimal() else int(code == 429)
    )
    return error_type(code, f"cannot {doing}: HTTP {code}: {status.message or status.reason}", wait)

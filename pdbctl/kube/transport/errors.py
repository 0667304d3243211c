"""What a request can fail with. The type comes from the Status body, not the code alone."""

from http import HTTPStatus
from typing import Any

import msgspec

from pdbctl.errors import UserError
from pdbctl.model.values import whole_number
from pdbctl.runtime.backoff import Backoff
from pdbctl.runtime.informer import ExpiredError, ThrottledError

BACKOFF = Backoff(first=0.01, longest=2, jitter=0.2)  # between attempts at one request
_LONGEST_RETRY_AFTER = 300
_USUAL_RETRY_AFTER = 1  # for a 429 that names no wait
_LONGEST_QUOTE = 200  # of a body that is not a Status
# As numbers, since the names that Python gives to 413 and 422 differ between its versions.
_REFUSALS = (400, 403, 413, 422)  # malformed, forbidden, too large, invalid


class KubeError(UserError):
    retry_after: float = 0
    # Whether a write that failed this way may have been applied all the same.
    may_have_landed = True
    # Whether trying again can help, without anyone changing something.
    is_transient = True
    # Whether it only means that the cluster moved on, so that nobody need look into it.
    is_expected_race = False
    # Whether the server understood the request, and said no.
    is_refusal = False


class UnreadableError(KubeError):
    pass


class NotLeadingError(KubeError):
    may_have_landed = False
    is_expected_race = True


class ApiError(KubeError):
    def __init__(self, code: int, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.warnings: list[str] = []  # the answer's Warning headers
        self.words = message  # the server's own part of it
        self.names_a_wait = retry_after is not None
        is_throttled = code == HTTPStatus.TOO_MANY_REQUESTS
        is_server_error = code >= HTTPStatus.INTERNAL_SERVER_ERROR
        if retry_after is None:
            retry_after = _USUAL_RETRY_AFTER if is_throttled else 0
        self.retry_after = retry_after
        self.may_have_landed = is_server_error
        self.is_transient = is_server_error or is_throttled or code == HTTPStatus.CONFLICT
        self.is_refusal = code in _REFUSALS or self.is_from_a_webhook

    @property
    def is_from_a_webhook(self) -> bool:
        return "admission webhook" in str(self)


class NotFoundError(ApiError):
    is_expected_race = True


class ConflictError(ApiError):
    is_expected_race = True


class AlreadyExistsError(ApiError):
    pass


class ForbiddenError(ApiError):
    pass


class NamespaceTerminatingError(ApiError):
    is_expected_race = True


class GoneError(ApiError, ExpiredError):
    is_expected_race = True


class TooManyRequestsError(ApiError, ThrottledError):
    pass


def if_throttled(error: Exception) -> float | None:
    """The seconds to wait after a 429, or else None. Each `if_` function is for `Backoff.retry`."""
    if isinstance(error, ApiError) and error.code == HTTPStatus.TOO_MANY_REQUESTS:
        return error.retry_after
    return None


def if_asked_to_wait(error: Exception) -> float | None:
    if not isinstance(error, ApiError):
        return None
    if error.code >= HTTPStatus.INTERNAL_SERVER_ERROR and error.names_a_wait:
        return error.retry_after
    return if_throttled(error)


def if_transient(error: Exception) -> float | None:
    return error.retry_after if isinstance(error, KubeError) and error.is_transient else None


def if_conflict(error: Exception) -> float | None:
    return 0 if isinstance(error, ConflictError) else None


_BY_CODE: dict[int, type[ApiError]] = {
    403: ForbiddenError,
    404: NotFoundError,
    409: ConflictError,
    410: GoneError,
    429: TooManyRequestsError,
}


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
    """The error for a failed request.

    `doing` names the verb and the resource. The body need not be a Status, or JSON.
    """
    try:
        status = msgspec.json.decode(body, type=_Status)
    except (msgspec.DecodeError, UnicodeDecodeError):
        status = _Status(message=bytes(body)[:_LONGEST_QUOTE].decode(errors="replace").strip())
    code = code or status.code
    causes = {cause.reason for cause in status.details.causes} if status.details else set()
    error_type = _BY_CODE.get(code, ApiError)
    if status.reason == "AlreadyExists":
        error_type = AlreadyExistsError
    elif "NamespaceTerminating" in causes:
        error_type = NamespaceTerminatingError
    elif "ResourceVersionTooLarge" in causes:  # etcd was restored from a backup
        error_type = GoneError
    asked = whole_number(retry_after)
    wait = None if asked is None else min(asked, _LONGEST_RETRY_AFTER)
    words = status.message or status.reason
    error = error_type(code, f"cannot {doing}: HTTP {code}: {words}", wait)
    error.words = words
    return error

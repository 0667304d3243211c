"""One log stream on stderr, for pdbctl's messages and its libraries' alike."""

import json
import logging
import os
import sys
from datetime import UTC, datetime
from typing import Any

import msgspec
import structlog
from structlog.stdlib import ProcessorFormatter
from structlog.typing import EventDict, Processor

_ENCODER = msgspec.json.Encoder(enc_hook=str)


def configure(level: str = "info", style: str = "auto") -> None:
    console = sys.stderr.isatty() if style == "auto" else style == "console"
    common: list[Processor] = [structlog.contextvars.merge_contextvars, _with_time_and_level]
    render: list[Processor] = [_escape_controls, _console()] if console else [_json]
    threshold = logging.getLevelNamesMapping()[level.upper()]
    structlog.configure(
        processors=[*common, *render],
        wrapper_class=structlog.make_filtering_bound_logger(threshold),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(sys.stderr)
    before = [structlog.stdlib.add_logger_name, *common]
    after = [ProcessorFormatter.remove_processors_meta, *render]
    handler.setFormatter(ProcessorFormatter(foreign_pre_chain=before, processors=after))
    # Libraries stay above debug, where they would log the bodies of requests.
    logging.basicConfig(handlers=[handler], level=max(threshold, logging.INFO), force=True)
    logging.captureWarnings(capture=True)
    logging.getLogger("asyncio").addFilter(_is_not_a_broken_connection)


def _is_not_a_broken_connection(record: logging.LogRecord) -> bool:
    """uvloop calls a broken TLS connection fatal, but its request reports that and is retried."""
    return not record.getMessage().startswith("Fatal error on SSL protocol")


def printable(text: str) -> str:
    """The text with control characters spelt out, so that a terminal acts on none."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else _escaped(char) for char in text)


def _escaped(char: str) -> str:
    return ascii(char).strip("'")


def _with_time_and_level(logger: Any, method: str, event: EventDict) -> EventDict:
    """structlog's three processors for this cost more than the rest of a line does."""
    now = datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
    level = "error" if method == "exception" else method
    line = {"timestamp": now, "level": level, "event": None, **event}
    if "exc_info" in line:
        return structlog.processors.format_exc_info(logger, method, line)
    return line


def _console() -> Processor:
    return structlog.dev.ConsoleRenderer(
        colors=sys.stderr.isatty() and not os.environ.get("NO_COLOR"),
        pad_event_to=20,
        sort_keys=False,
        exception_formatter=structlog.dev.plain_traceback,
    )


def _escape_controls(_logger: Any, _method: str, event: EventDict) -> EventDict:
    return {
        key: printable(str(value)) if isinstance(value, str) and key != "exception" else value
        for key, value in event.items()
    }


def _json(_logger: Any, _method: str, event: EventDict) -> str:
    try:
        return _ENCODER.encode(event).decode()
    except UnicodeEncodeError:  # a path or a variable that is not UTF-8
        return json.dumps(event, default=str)

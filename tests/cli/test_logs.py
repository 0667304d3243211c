import json
import sys

from tests.sandbox.process import pdbctl


def test_a_broken_tls_connection_is_left_to_its_request_to_report(tmp_path):
    program = """
import logging
from pdbctl import logs
logs.configure("info", "json")
logging.getLogger("asyncio").error("Fatal error on SSL protocol\\nprotocol: <SSLProtocol>")
logging.getLogger("asyncio").error("Task exception was never retrieved")
"""
    done = pdbctl(tmp_path, "-c", program, program=sys.executable)
    events = [json.loads(line)["event"] for line in done.stderr.splitlines()]
    assert events == ["Task exception was never retrieved"]

"""Stands in for the webhook's Service: each eviction goes to one of the replicas that are ready."""

import json
import random
import re
import ssl
import time
from datetime import datetime

import urllib3

from tests.sandbox.webhook import answering


class Service:
    def __init__(self, plane, replicas, journal):
        self._replicas, self._journal = replicas, journal
        context = ssl.create_default_context(cafile=plane.ca_file)
        self._pool = urllib3.PoolManager(ssl_context=context, retries=False, timeout=5)
        self._serving = answering(plane, self._pass_on)
        self._deadlines = {}  # by pod: the first that pdbctl recorded
        self.held_too_long, self.unanswered = [], set()

    def __enter__(self):
        self.port = self._serving.__enter__()
        return self

    def __exit__(self, *error):
        self._serving.__exit__(*error)
        self._pool.clear()

    def _pass_on(self, review):
        pod, asked_at = review["request"]["name"], time.time()
        ready = [each for each in self._replicas if each.is_in_service]
        replica = random.choice(ready or self._replicas)
        try:
            url = f"https://127.0.0.1:{replica.port}/evictions"
            answer = self._pool.request("POST", url, body=json.dumps(review)).json()["response"]
        except urllib3.exceptions.HTTPError as error:
            self._journal.note("eviction unanswered", pod=pod, error=str(error))
            self.unanswered.add(pod)
            return {"allowed": True}  # as failurePolicy: Ignore has it
        took, said = time.time() - asked_at, answer.get("status", {}).get("message", "")
        number = self._replicas.index(replica)
        outcome = "eviction allowed" if answer["allowed"] else "eviction held"
        self._journal.note(outcome, pod=pod, replica=number, seconds=took, message=said)
        if took >= 4:  # pdbctl gives up on a slow API server
            self.unanswered.add(pod)
        if named := re.search(r"or at (\S+) at the latest", said):
            self._deadlines.setdefault(pod, datetime.fromisoformat(named[1]).timestamp())
        if said and asked_at > self._deadlines.get(pod, asked_at):
            self.held_too_long.append((pod, said))
        return answer

"""etcd, kube-apiserver, kube-controller-manager and kube-scheduler, in a temporary folder."""

import base64
import itertools
import json
import os
import random
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import trustme
from urllib3.exceptions import HTTPError

from tests.sandbox import binaries
from tests.sandbox.api import Api
from tests.sandbox.kubelet import Kubelet
from tests.sandbox.waiting import until

NODES = ("node-1", "node-2", "node-3")
EXTRA_VARIABLES = {}  # for every program that the sandbox starts; tests/conftest.py adds some
_FAST_CLIENT = [
    "--kube-api-qps=1000",
    "--kube-api-burst=1000",
    "--leader-elect=false",
    "--secure-port=0",
]
_ONE_WORKER_EACH = [
    f"--concurrent-{controller}-syncs=1" for controller in ("deployment", "replicaset", "gc")
]
_QUIET_USER = "controllers"
_ALL_BUT_RECORDING_EVENTS = [
    {
        "apiGroups": ["*"],
        "resources": ["*"],
        "verbs": ["get", "list", "watch", "update", "patch", "delete", "deletecollection"],
    },
    {"apiGroups": ["apps", "batch"], "resources": ["*"], "verbs": ["create"]},
    {
        "apiGroups": [""],
        "resources": ["pods", "pods/binding", "persistentvolumeclaims"],
        "verbs": ["create"],
    },
]


def _ports_of_this_process():
    """They are below the range that outgoing connections take theirs from.

    A port is bound a while after it is found free, so no two test processes share any.
    """
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    ports = list(range(15000 + worker, 32000, workers))
    random.SystemRandom().shuffle(ports)
    return itertools.cycle(ports)


_PORTS = _ports_of_this_process()


def free_port():
    while True:
        port = next(_PORTS)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


def clean_environment(home):
    """An environment in which nothing can point a program at another cluster."""
    kept = {name: os.environ[name] for name in ("PATH", "TMPDIR") if name in os.environ}
    return kept | EXTRA_VARIABLES | {"HOME": str(home), "LANG": "C.UTF-8"}


def _base64(data):
    return base64.b64encode(data).decode()


class ControlPlane:
    """With `controllers=False` it is an API server alone, and statuses stay as they are written.

    A `frugal` one saves CPU, and so is not for measuring speed. It has no priority and fairness,
    and refuses the Events of Kubernetes' own controllers, which are a seventh of all requests.
    A `serial` one gives its busiest controllers one worker each. They then report several changes
    in one write, which saves a third of the requests, but they race each other less.
    """

    def __init__(self, controllers=True, frugal=False, serial=False):
        self._is_frugal = frugal
        self._is_serial = serial
        self._with_controllers = controllers
        self._processes = {}
        self.kubelet = None
        self.api = None

    def __enter__(self):
        binaries.folder()
        self.folder = Path(tempfile.mkdtemp(prefix="pdbctl-sandbox-"))
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.kubelet:
            self.kubelet.stop()
        for name in list(self._processes):
            self.kill(name)
        if self.api:
            self.api.pool.clear()
        shutil.rmtree(self.folder, ignore_errors=True)

    def kill(self, name):
        process = self._processes.pop(name)
        process.kill()
        process.wait()

    def write_kubeconfig(self, server=None, **user):
        cluster = {"server": server or self.url, "certificate-authority": str(self.ca_file)}
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": user or {"token": self.token}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
        }
        path = self.folder / f"kubeconfig-{secrets.token_hex(3)}"
        path.write_text(json.dumps(content))
        return path

    def run(self, program, *arguments, check=True, **options):
        """Runs kubectl, helm or etcdctl against this cluster."""
        environment = clean_environment(self.folder) | {"KUBECONFIG": str(self.kubeconfig)}
        environment["ETCDCTL_API"] = "3"
        command = [binaries.folder() / program, *map(str, arguments)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, **options)
        if check:
            assert done.returncode == 0, done.stdout + done.stderr
        return done

    def etcd(self, call, **keys):
        return self._ask_etcd(call, {name: _base64(key.encode()) for name, key in keys.items()})

    def read_from_etcd(self, key):
        (found,) = self.etcd("range", key=key)["kvs"]
        return base64.b64decode(found["value"])

    def read_folder_from_etcd(self, folder):
        """Its keys and values as bytes. An answer may have 4 MiB, so they come in pages."""
        entries = []
        start = f"{folder}/".encode()
        while True:
            bounds = {"key": _base64(start), "range_end": _base64(f"{folder}0".encode())}
            page = self._ask_etcd("range", bounds | {"limit": 1000})
            for entry in page.get("kvs", []):
                entries.append((base64.b64decode(entry["key"]), base64.b64decode(entry["value"])))
            if not page.get("more"):
                return entries
            last_key, _ = entries[-1]
            start = last_key + b"\0"

    def write_to_etcd(self, entries):
        """Keys and values as bytes, in one transaction. etcd takes up to 128, and 1.5 MiB."""
        puts = [{"key": _base64(key), "value": _base64(value)} for key, value in entries]
        self._ask_etcd("txn", {"success": [{"request_put": put} for put in puts]})

    def erase_namespaces(self, prefix):
        """Removes the namespaces whose names begin so, and all in them, whatever its finalizers.

        The namespace controller would ask after every kind there is, twice, which costs as much
        CPU as a short test. Watches report each removal from etcd as they would any other.
        """
        names = [namespace["metadata"]["name"] for namespace in self.api.list("Namespace")]
        names = [name for name in names if name.startswith(prefix)]
        for name in names:  # Controllers can make nothing new in one that is terminating.
            self.api.delete("Namespace", None, name)
        contents = [key for key in self._keys_in_etcd() if key.split("/")[-2] in names]
        namespaces = [f"/registry/namespaces/{name}" for name in names]
        # Each gets a revision of its own, or a watch that resumes among them would miss some.
        for key in contents + namespaces:
            self.etcd("deleterange", key=key)

    def _keys_in_etcd(self):
        everything = {"key": _base64(b"/registry/"), "range_end": _base64(b"/registry0")}
        found = self._ask_etcd("range", everything | {"keys_only": True})["kvs"]
        return [base64.b64decode(entry["key"]).decode() for entry in found]

    def _ask_etcd(self, call, body):
        response = self.api.pool.request("POST", f"{self._etcd}/v3/kv/{call}", json=body)
        assert response.status == 200, response.data
        return response.json()

    def back_up(self):
        self._etcdctl("snapshot", "save", self.folder / "backup.db")

    def restore(self, stop_api_server=True):
        """Restores the backup as an administrator would, but leaves etcd's revision behind."""
        if stop_api_server:
            self.kill("kube-apiserver")
        self.kill("etcd")
        shutil.rmtree(self.folder / "etcd-data")
        self._etcdctl(
            "snapshot",
            "restore",
            self.folder / "backup.db",
            f"--data-dir={self.folder / 'etcd-data'}",
            f"--initial-cluster=default={self._etcd_peer}",
            f"--initial-advertise-peer-urls={self._etcd_peer}",
        )
        self._start_etcd()
        if stop_api_server:
            self.start_api_server()
        else:
            until(self._is_ready, timeout=120, every=0.1)

    def _etcdctl(self, *arguments):
        # From etcd 3.6 on, restoring is another program's job.
        if "restore" in arguments and (binaries.folder() / "etcdutl").exists():
            self.run("etcdutl", *arguments)
        else:
            self.run("etcdctl", f"--endpoints={self._etcd}", *arguments)

    def start_api_server(self):
        folder = self.folder
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={self._etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--tls-cert-file={folder / 'server.pem'}",
            f"--tls-private-key-file={folder / 'server.pem'}",
            f"--client-ca-file={self.ca_file}",
            f"--token-auth-file={folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={folder / 'signing.pem'}",
            f"--service-account-signing-key-file={folder / 'signing.pem'}",
            "--service-cluster-ip-range=10.0.0.0/16",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--disable-admission-plugins=TaintNodesByCondition,ServiceAccount",
            "--allow-privileged",
            f"--enable-priority-and-fairness={not self._is_frugal}",
        )
        until(self._is_ready, timeout=120, every=0.1)

    def start_controller_manager(self):
        workers = _ONE_WORKER_EACH if self._is_serial else []
        self._spawn(
            "kube-controller-manager",
            f"--kubeconfig={self._controllers_kubeconfig}",
            "--controllers=deployment,replicaset,statefulset,daemonset,job,disruption,"
            "garbagecollector,namespace,resourcequota,replicationcontroller,"
            "horizontalpodautoscaling,persistentvolume-binder",
            *_FAST_CLIENT,
            *workers,
        )

    def _start(self):
        folder = self.folder
        self.authority = trustme.CA()
        self.ca_file = folder / "ca.pem"
        self.authority.cert_pem.write_to_path(self.ca_file)
        server = self.authority.issue_cert("127.0.0.1")
        server.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        trustme.CA().private_key_pem.write_to_path(folder / "signing.pem")
        self.token = secrets.token_hex(16)
        quiet_token = secrets.token_hex(16)
        (folder / "tokens.csv").write_text(
            f"{self.token},admin,admin,system:masters\n{quiet_token},{_QUIET_USER},{_QUIET_USER}\n"
        )
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.kubeconfig = self.write_kubeconfig()
        self.api = Api(self.url, self.ca_file, self.token)

        self._etcd = f"http://127.0.0.1:{free_port()}"
        self._etcd_peer = f"http://127.0.0.1:{free_port()}"
        self._start_etcd()
        self.start_api_server()
        self._controllers_kubeconfig = self.kubeconfig
        if self._is_frugal:
            self._authorize_the_quiet_user()
            self._controllers_kubeconfig = self.write_kubeconfig(token=quiet_token)
        if self._with_controllers:
            self.start_controller_manager()
            kubeconfig = f"--kubeconfig={self._controllers_kubeconfig}"
            self._spawn("kube-scheduler", kubeconfig, *_FAST_CLIENT)
            self.kubelet = Kubelet(self.api)
            for node in NODES:
                self.kubelet.add_node(node)

    def _authorize_the_quiet_user(self):
        named = {"metadata": {"name": "sandbox-controllers"}}
        role = {"kind": "ClusterRole", "name": "sandbox-controllers"}
        binding = {"roleRef": role, "subjects": [{"kind": "User", "name": _QUIET_USER}]}
        self.api.create(named | {"kind": "ClusterRole", "rules": _ALL_BUT_RECORDING_EVENTS})
        self.api.create(named | {"kind": "ClusterRoleBinding"} | binding)

    def _start_etcd(self):
        self._spawn(
            "etcd",
            f"--data-dir={self.folder / 'etcd-data'}",
            f"--listen-client-urls={self._etcd}",
            f"--advertise-client-urls={self._etcd}",
            f"--listen-peer-urls={self._etcd_peer}",
            f"--initial-advertise-peer-urls={self._etcd_peer}",
            f"--initial-cluster=default={self._etcd_peer}",
            f"--quota-backend-bytes={8 * 2**30}",
            "--unsafe-no-fsync",
        )

    def _spawn(self, name, *arguments):
        with (self.folder / f"{name}.log").open("a") as log:
            self._processes[name] = subprocess.Popen(
                [binaries.folder() / name, *arguments],
                env=clean_environment(self.folder),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _is_ready(self):
        for name, process in self._processes.items():
            if process.poll() is not None:
                raise RuntimeError(
                    f"{name} exited:\n{(self.folder / f'{name}.log').read_text()[-2000:]}"
                )
        try:
            return self.api.open("GET", "/readyz").status == 200
        except HTTPError:
            return False

"""`make sandbox`: a cluster to try things on, until Ctrl-C."""

import signal

from tests.sandbox import binaries
from tests.sandbox.control_plane import ControlPlane
from tests.sandbox.process import PDBCTL
from tests.sandbox.waiting import exit_on_signals

exit_on_signals()
with ControlPlane() as plane:
    print(f"""The sandbox is up; Ctrl-C ends it. In another terminal:

  export KUBECONFIG={plane.kubeconfig}
  export PATH={binaries.folder()}:$PATH
  kubectl create deployment web --image=example --replicas=3
  {PDBCTL} run --http-address=127.0.0.1:8080""", flush=True)  # fmt: skip
    signal.pause()

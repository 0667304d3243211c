"""Following drains, from changes to pods and nodes. It does no I/O, and time is an argument.

    a pod changes  ──▶ pods.py ──▶ Tracker.pod_changed ──┐
    a node changes ──────────────▶ Tracker.node_changed ─┼──▶ news.py, record.py
    snapshots.py ──▶ sight.py ───▶ Tracker.looked ───────┘

A *cordon* is one stretch of time in which a node is draining, whatever marks it so. Its *drain* is
what the record keeps of it. A workload is *dark* while it wants a pod and has none that serves, and
that stretch of time is an *outage*. A *look* examines one node's pods at one moment, and asks
`check.holds` for the *blocks* that keep them there; what it finds is a *sight*. Departures and
outages are folded in as each change comes instead, since a look would miss a short one.

The *record* is what is stored of all drains, and the *news* is what is to be logged of them. The
*patience* is the setting `drain_patience`: how long a temporary block may last unreported.

The invariant: the record and the news depend only on the changes and the looks, and not on who
leads. So a standby that has seen them too can take over with nothing lost; see handover.py.
"""

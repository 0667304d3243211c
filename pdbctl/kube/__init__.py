"""Talking to the API server.

kubernetes-asyncio supplies the transport, and loads plain credentials. Its typed models drop
unknown fields and are slow, its watch never relists, its election uses wall-clock time, its OIDC
refresh does not verify the issuer, and it speaks only part of the exec protocol. So those parts are
pdbctl's own.
"""

"""A broker that knows only enough of the protocol to say no as other vendors do."""

import socketserver
import threading

from kafka import errors
from kafka.protocol import metadata, sasl

from tests.support.broker import HOST

# Redpanda's source gives this text, and with transactions off answers FindCoordinator as below.
REDPANDA_WRONG_PASSWORD = "SASL authentication failed: security: Invalid credentials"

METADATA, FIND_COORDINATOR, HANDSHAKE, API_VERSIONS, PRODUCER_ID, SIGN_IN = 3, 10, 17, 18, 22, 36
VERSIONS = {0: 7, 1: 11, 2: 4, METADATA: 8, FIND_COORDINATOR: 2, HANDSHAKE: 1, API_VERSIONS: 3}
VERSIONS |= {PRODUCER_ID: 1, SIGN_IN: 1}


class Imitation(socketserver.ThreadingTCPServer):
    """Refuses every sign-in with `refusal`, and has no transactions."""

    daemon_threads = True

    def __init__(self, refusal=REDPANDA_WRONG_PASSWORD):
        super().__init__((HOST, 0), _Connection)
        self.refusal, self.port = refusal, self.server_address[1]
        self.address = f"{HOST}:{self.port}"
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up at any moment."""

    def answer(self, api):
        if api == API_VERSIONS:
            entry = metadata.ApiVersionsResponse.ApiVersion
            known = [entry(api_key=k, min_version=0, max_version=v) for k, v in VERSIONS.items()]
            return metadata.ApiVersionsResponse(api_keys=known)
        if api == HANDSHAKE:
            return sasl.SaslHandshakeResponse(mechanisms=["PLAIN", "SCRAM-SHA-256"])
        if api == SIGN_IN:
            code = errors.SaslAuthenticationFailedError.errno
            return sasl.SaslAuthenticateResponse(error_code=code, error_message=self.refusal)
        if api == FIND_COORDINATOR:
            code = errors.UnsupportedVersionError.errno
            return metadata.FindCoordinatorResponse(error_code=code, node_id=-1, port=-1)
        broker = metadata.MetadataResponse.MetadataResponseBroker
        itself = broker(node_id=1, host=HOST, port=self.port)
        return metadata.MetadataResponse(brokers=[itself], controller_id=1, cluster_id="imitation")


class _Connection(socketserver.StreamRequestHandler):
    def handle(self):
        while request := self.rfile.read(int.from_bytes(self.rfile.read(4))):
            api, version = int.from_bytes(request[:2]), int.from_bytes(request[2:4])
            body = request[4:8] + self.server.answer(api).encode(version)
            self.wfile.write(len(body).to_bytes(4) + body)

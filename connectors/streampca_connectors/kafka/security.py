"""What both clients share about secure connections: the TLS files, and why a connection failed."""

import re
import ssl

from streampca_connectors.errors import ConnectorError, SettingsError, Unavailable
from streampca_connectors.kafka.settings import KafkaSettings
from streampca_connectors.kafka.types import Refused

# Failures that retrying cannot cure, in the words of the clients and of OpenSSL. The clients' error
# codes will not do, because they also cover a connection that merely dropped during the handshake.
_REFUSALS = {
    "unsupported.?sasl.?mechanism": "check kafka.sasl",
    "(illegal|current).?sasl.?state": "check kafka.sasl, because this listener has no SASL",
    "certificate verify failed": "check kafka.ca_file, and the host name in kafka.brokers",
    "alert (bad certificate|certificate|unknown ca)": "check kafka.cert_file and kafka.key_file",
}
# Each vendor words a wrong password in its own way, so this looks for how the clients introduce
# any answer to a sign-in. Amazon MSK gives one also when it only limits the rate of connections.
_SIGN_IN_REFUSED = re.compile(
    "(SaslAuthenticationFailedError|SASL authentication error): "
    "(?!SaslAuthenticateRequest failed|.*Too many connects)"
)


def connection_error(settings: KafkaSettings, cause: str) -> ConnectorError:
    """`Refused`, with the setting to look at, if `cause` is final. Otherwise `Unavailable`."""
    advice = next((text for sign, text in _REFUSALS.items() if re.search(sign, cause, re.I)), None)
    if advice is None and _SIGN_IN_REFUSED.search(cause):
        advice = "check kafka.username and its password"
        if settings.tokens:
            settings.tokens.token()  # raises if the token only expired because its issuer is down
            advice = "check kafka.oauth, and that the brokers trust its tokens"
    if advice:
        return Refused(f"cannot sign in to Kafka: {advice} ({settings.redact(cause)})")
    where = f"{settings.brokers} over {settings.protocol}"
    return Unavailable(f"cannot reach Kafka at {where} ({settings.redact(cause)})")


def tls_context(settings: KafkaSettings) -> ssl.SSLContext | None:
    """A context that verifies the broker's certificate and name. None without TLS."""
    if not settings.protocol.endswith("SSL"):
        return None
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        raise SettingsError(f"kafka.ca_file cannot be loaded as PEM: {error.strerror}") from None
    # Python 3.13 turned on checks that many private authorities fail, and that librdkafka omits.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if settings.cert_file:
        try:  # with no password at all, OpenSSL would ask for one on the terminal
            context.load_cert_chain(
                settings.cert_file, settings.key_file, settings.key_password or ""
            )
        except OSError as error:
            raise SettingsError(
                "kafka.cert_file and kafka.key_file cannot be loaded as PEM, "
                f"or kafka.key_password is wrong: {error.strerror}"
            ) from None
    return context

"""A broker that also has TLS, mutual TLS and SASL listeners, and enforces ACLs on its users."""

import datetime
import ipaddress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.broker import HOST, Broker

PASSWORD = "pa55-w0rd-of-the-tests"
KEY_PASSWORD = "k3y-w0rd-of-the-tests"
LOGIN = "org.apache.kafka.common.security"


class SecureBroker(Broker):
    """`admin` may do anything, as may anyone on `address`. `limited` has only what ACLs grant.

    `folder` gets ca.pem, client.pem and client.key, and the same for a stranger's authority.
    """

    def __init__(self, folder):
        self.folder = folder
        authority = _issue(folder, "ca")
        _issue(folder, "broker", authority)
        _issue(folder, "client", authority, KEY_PASSWORD)
        _issue(folder, "stranger", _issue(folder, "stranger-ca"))
        keystore = folder / "keystore.pem"
        keystore.write_text(
            (folder / "broker.key").read_text() + (folder / "broker.pem").read_text()
        )
        users = f'user_admin="{PASSWORD}" user_limited="{PASSWORD}"'
        plain = f"{LOGIN}.plain.PlainLoginModule required {users};"
        scram = f"{LOGIN}.scram.ScramLoginModule required;"
        module = f"{LOGIN}.oauthbearer.OAuthBearerLoginModule"
        oauth = f'{module} required unsecuredLoginStringClaim_sub="admin";'
        super().__init__(
            listeners={
                "TLS": "SSL",
                "MUTUAL": "SSL",
                "SASL": "SASL_SSL",
                "BARE": "SASL_PLAINTEXT",
                "OAUTH": "SASL_PLAINTEXT",
            },
            properties={
                "ssl.keystore.type": "PEM",
                "ssl.keystore.location": keystore,
                "ssl.truststore.type": "PEM",
                "ssl.truststore.location": folder / "ca.pem",
                "listener.name.mutual.ssl.client.auth": "required",
                "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
                "listener.name.sasl.plain.sasl.jaas.config": plain,
                "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
                "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
                "listener.name.bare.sasl.enabled.mechanisms": "SCRAM-SHA-512",
                "listener.name.bare.scram-sha-512.sasl.jaas.config": scram,
                # With no validator of its own, this listener takes unsigned tokens.
                "listener.name.oauth.sasl.enabled.mechanisms": "OAUTHBEARER",
                "listener.name.oauth.oauthbearer.sasl.jaas.config": oauth,
                "listener.name.oauth.oauthbearer.connections.max.reauth.ms": 60_000,
                "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
                "super.users": "User:ANONYMOUS;User:admin;User:CN=client",
            },
            format_options=[
                f"--add-scram=SCRAM-SHA-{bits}=[name=admin,password={PASSWORD}]"
                for bits in (256, 512)
            ],
        )


def _issue(folder, name, authority=None, password=None):
    """Write a key and its certificate, which is an authority's own if none signs it."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    issuer, signer = authority or (subject, key)
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        .add_extension(x509.BasicConstraints(ca=not authority, path_length=None), critical=True)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(HOST))]),
            critical=False,
        )
        .sign(signer, hashes.SHA256())
    )
    lock = (
        serialization.BestAvailableEncryption(password.encode())
        if password
        else serialization.NoEncryption()
    )
    pem = serialization.Encoding.PEM
    (folder / f"{name}.pem").write_bytes(certificate.public_bytes(pem))
    (folder / f"{name}.key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, lock)
    )
    return subject, key

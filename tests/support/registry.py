"""A small Schema Registry on loopback, with the parts of the published API that clients use."""

import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext


class Registry(ThreadingHTTPServer):
    """Set `authorization` to demand that header, and `answer` to give every request that reply."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.schemas, self.requests = [], []
        self.authorization = self.answer = None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def register(self, subject, body):
        version = 1 + sum(schema["subject"] == subject for schema in self.schemas)
        context = _context(subject)
        taken = sum(schema["context"] == context for schema in self.schemas)
        names = {"id": taken + 1, "guid": str(uuid.uuid4()), "context": context}
        self.schemas.append({**body, **names, "subject": subject, "version": version})
        return self.schemas[-1]

    def serializer(self, schema, *, kind="AVRO", in_header=False):
        """Confluent's own serializer, as a function from an event to its value and headers."""
        conf = {"subject.name.strategy.type": "TOPIC"}
        if in_header:
            conf["schema.id.serializer"] = header_schema_id_serializer
        how = {"schema_registry_client": SchemaRegistryClient({"url": self.url}), "conf": conf}
        if kind == "PROTOBUF":
            serialize = ProtobufSerializer(schema, **how)
        else:
            text = json.dumps(schema) if isinstance(schema, dict) else schema
            serialize = {"AVRO": AvroSerializer, "JSON": JSONSerializer}[kind](
                schema_str=text, **how
            )

        def write(event):
            headers = []
            context = SerializationContext("events", MessageField.VALUE, headers)
            return serialize(event, context), headers

        return write

    def reply(self, method, path, query, body):
        subject = re.fullmatch(r"/subjects/([^/]+)(?:/versions(?:/(\d+))?)?", path)
        if method == "POST" and subject and not path.endswith("/versions"):
            held = [each for each in self.schemas if each["subject"] == unquote(subject[1])]
            return 200, held[-1]
        if method == "POST" and subject:
            return 200, self.register(unquote(subject[1]), json.loads(body))
        if subject:
            wanted, code = {"subject": unquote(subject[1]), "version": int(subject[2])}, 40402
        elif by_id := re.fullmatch(r"/schemas/ids/(-?\d+)", path):
            context = _context(query.get("subject", ""))
            wanted, code = {"id": int(by_id[1]), "context": context}, 40403
        elif by_guid := re.fullmatch(r"/schemas/guids/(.+)", path):
            wanted, code = {"guid": by_guid[1]}, 40403
        else:
            return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
        for schema in self.schemas:
            if wanted.items() <= schema.items():
                if schema.get("schemaType") == "PROTOBUF" and query.get("format") != "serialized":
                    return 200, schema | {"schema": 'syntax = "proto3";'}
                return 200, schema
        return 404, {"error_code": code, "message": "Not found"}


def _context(subject):
    return subject.split(":")[1] if subject.startswith(":.") else "."


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry, (_, _, path, query, _) = self.server, urlsplit(self.path)
        registry.headers, query = self.headers, dict(parse_qsl(query))
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        registry.requests.append((path, self.headers["Authorization"]))
        if registry.authorization not in (None, self.headers["Authorization"]):
            status, body = 401, {"error_code": 401, "message": "Unauthorized"}
        else:
            status, body = registry.answer or registry.reply(self.command, path, query, sent)
        self.send_response(status)
        if status == 307:
            self.send_header("Location", body + self.path)
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass

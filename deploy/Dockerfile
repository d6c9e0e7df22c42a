# From the repository's root: docker build -f deploy/Dockerfile -t streampca:0.1.0 .
FROM python:3.14-slim AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY connectors connectors
COPY streampca streampca
RUN python -m venv --without-pip /opt/streampca \
 && python -m pip --python /opt/streampca/bin/python install --no-cache-dir '.[fast,avro,protobuf,msk]'

FROM python:3.14-slim
COPY --from=build /opt/streampca /opt/streampca
# All of the container's own interfaces: publishing the port decides who can reach it.
ENV PATH=/opt/streampca/bin:$PATH \
    STREAMPCA_HTTP__LISTEN=0.0.0.0:9464
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 9464
ENTRYPOINT ["streampca"]
CMD ["run", "/etc/streampca/config.toml"]

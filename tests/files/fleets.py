"""A fleet as Telegraf, node_exporter and the OpenTelemetry Collector report it."""

import json

import numpy as np

START, STEP = 1_700_000_000, 10
CORES = 2
GIB = 2**30

_IDLE_CPU = ("nice", "irq", "steal", "guest", "guest_nice")
_IDLE_MEM = ("high_free", "high_total", "low_free", "low_total", "huge_pages_total", "swap_total")


def readings(steps, hosts, faults=None):
    """(time, host, load, bytes so far, noise), where `faults` gives some hosts a first bad step."""
    rng = np.random.default_rng(0)
    sent = rng.integers(10**9, size=hosts)
    for step in range(steps):
        for host in range(hosts):
            load, noise = rng.uniform(0.2, 0.6), rng.normal(1, 0.02, 12).tolist()
            sent[host] += int(1e6 * load * noise[0])
            if step >= (faults or {}).get(host, steps):
                noise[1] *= 1.6  # of memory
            yield START + STEP * step, f"web-{host}", load, int(sent[host]), noise


def telegraf(*arguments):
    """Line protocol from the inputs cpu, mem, disk and net, with their default tags."""
    for time, host, load, sent, noise in readings(*arguments):
        lines = []
        for core in (*(f"cpu{n}" for n in range(CORES)), "cpu-total"):
            user, system = 100 * load * noise[2], 20 * load * noise[3]
            busy = {"user": user, "system": system, "iowait": noise[4], "softirq": noise[5] / 9}
            usage = busy | dict.fromkeys(_IDLE_CPU, 0.0) | {"idle": 100 - sum(busy.values())}
            lines.append(
                (f"cpu,cpu={core},host={host}", {f"usage_{n}": x for n, x in usage.items()})
            )
        used = int((3 + 2 * load) * GIB * noise[1])
        memory = {"total": 16 * GIB, "used": used, "used_percent": used / 16 / GIB * 100}
        memory |= {"available": 16 * GIB - used, "cached": int(GIB * noise[6])}
        lines.append((f"mem,host={host}", memory | dict.fromkeys(_IDLE_MEM, 0)))
        for place, path in enumerate(("/", "/var")):
            used = 20 * GIB + sent // 100
            device = f"{('sda', 'nvme0n1p')[len(host) % 2]}{place + 1}"
            disk = {"total": 99 * GIB, "used": used, "free": 99 * GIB - used, "inodes_total": 10**6}
            tags = f"device={device},fstype=ext4,host={host},mode=rw,path={path}"
            lines.append((f"disk,{tags}", disk | {"used_percent": used / 0.99 / GIB}))
        net = {"bytes_sent": sent, "bytes_recv": sent // 3, "packets_sent": sent // 900}
        lines.append((f"net,host={host},interface=eth0", net | {"err_in": 0, "drop_in": 4}))
        lines.append((f"net,host={host},interface=veth{host[4:]}", net))
        for series, fields in lines:
            pairs = (f"{n}={x}{'i' * isinstance(x, int)}" for n, x in fields.items())
            yield f"{series} {','.join(pairs)} {time}000000000\n".encode()


def prometheus(*arguments):
    """node_exporter's series, from prometheus-kafka-adapter."""
    for time, host, load, sent, noise in readings(*arguments):
        series = [
            ("node_load1", {}, 4 * load * noise[2]),
            ("node_memory_MemAvailable_bytes", {}, (13 - 2 * load) * GIB / noise[1]),
            (
                "node_filesystem_avail_bytes",
                {"device": "/dev/sda1", "mountpoint": "/"},
                9e10 - sent,
            ),
            ("node_network_receive_bytes_total", {"device": "eth0"}, sent // 3),
            ("node_network_transmit_bytes_total", {"device": "eth0"}, sent),
            ("node_uname_info", {"nodename": host}, 1),
            *(
                ("node_cpu_seconds_total", {"cpu": str(core), "mode": mode}, sent / share)
                for core in range(CORES)
                for mode, share in (("user", 1e5), ("system", 7e5), ("iowait", 9e6))
            ),
        ]
        for name, labels, value in series:
            labels = labels | {"__name__": name, "instance": f"{host}:9100", "job": "node"}
            stamp = f"{np.datetime64(time, 's')}Z"
            sample = {"labels": labels, "name": name, "timestamp": stamp, "value": str(value)}
            yield json.dumps(sample).encode()


def otlp(*arguments):
    """The hostmetrics receiver's series, as OTLP's JSON."""

    def attributes(pairs):
        return [{"key": name, "value": {"stringValue": value}} for name, value in pairs.items()]

    for time, host, load, sent, noise in readings(*arguments):

        def metric(name, points, monotonic=None, time=time):
            data = {
                "dataPoints": [
                    {
                        "attributes": attributes(pairs),
                        "timeUnixNano": f"{time}000000000",
                        "asDouble": x,
                    }
                    for pairs, x in points
                ]
            }
            kind = {"aggregationTemporality": 2, "isMonotonic": monotonic}
            return {"name": name} | ({"gauge": data} if monotonic is None else {"sum": data | kind})

        used = (3 + 2 * load) * GIB * noise[1]
        cpu = [
            ({"cpu": f"cpu{core}", "state": state}, sent / share)
            for core in range(CORES)
            for state, share in (("user", 1e5), ("system", 7e5), ("wait", 9e6))
        ]
        network = [({"device": "eth0", "direction": way}, sent) for way in ("receive", "transmit")]
        metrics = [
            metric("system.cpu.load_average.1m", [({}, 4 * load * noise[2])]),
            metric("system.cpu.time", cpu, True),
            metric(
                "system.memory.usage",
                [({"state": "used"}, used), ({"state": "cached"}, GIB * noise[6])],
                False,
            ),
            metric("system.network.io", network, True),
        ]
        resource = {"attributes": attributes({"host.name": host, "os.type": "linux"})}
        request = {
            "resourceMetrics": [{"resource": resource, "scopeMetrics": [{"metrics": metrics}]}]
        }
        yield json.dumps(request).encode()

from types import SimpleNamespace

import pytest

from streampca.worker.checkpoints import schedule as pace


@pytest.mark.parametrize(
    ("cpu", "size", "spacing"), [(0.01, 1000, 10), (5, 1000, 100), (0.01, 60_000_000, 30)]
)
def test_a_costly_job_is_on_time_at_first_and_then_spaced_out(monkeypatch, cpu, size, spacing):
    clock = SimpleNamespace(
        wall=0, cpu=0, monotonic=lambda: clock.wall, thread_time=lambda: clock.cpu
    )
    monkeypatch.setattr(pace, "time", clock)
    job, record, runs = pace.Pace(10), bytes(size), []
    for clock.wall in range(3000):
        if job.due:
            runs.append(clock.wall)
            with job.running():
                clock.cpu += cpu
                job.wrote(record)
    assert runs[:3] == [10, 20, 30]
    assert runs[-1] - runs[-2] == spacing

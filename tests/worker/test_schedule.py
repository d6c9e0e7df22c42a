from types import SimpleNamespace

import pytest

from streampca.worker.checkpoints import schedule


@pytest.mark.parametrize(
    ("cpu", "size", "spacing"), [(0.01, 1000, 10), (5, 1000, 100), (0.01, 60_000_000, 30)]
)
def test_a_costly_job_is_on_time_at_first_and_then_spaced_out(monkeypatch, cpu, size, spacing):
    clock = SimpleNamespace(
        wall=0, cpu=0, monotonic=lambda: clock.wall, thread_time=lambda: clock.cpu
    )
    monkeypatch.setattr(schedule, "time", clock)
    job, record, runs = schedule.Schedule(10), bytes(size), []
    for clock.wall in range(3000):
        if job.due:
            runs.append(clock.wall)
            with job.working():
                clock.cpu += cpu
                job.wrote(record)
            job.done()
    assert runs[:2] == [10, max(spacing - schedule.CREDIT, 10) + 10]
    assert runs[-1] - runs[-2] == spacing

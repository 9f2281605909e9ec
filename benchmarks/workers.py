"""The speedup from a second worker, and the overhead of a Dask job. It needs two idle cores.

python benchmarks/workers.py
"""

import time

from distributed import LocalCluster

import qrover


def measure_seconds(function, *arguments, **options) -> float:
    start_time = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start_time


def main() -> None:
    print(
        "| Task | Options | One worker, s | Two, s | Speedup |\n| --- | --- | ---: | ---: | ---: |"
    )
    for task, options in (
        ("flat", {"steps": 5e7}),
        ("flat", {"steps": 1e8, "learner": "q"}),
        ("room2", {"tuner": "genetic", "steps": 1e8}),
        ("gym:CartPole-v1", {"steps": 5e5, "learner": "model"}),
    ):
        qrover.tune(task, **options | {"steps": 10_000, "workers": 1})  # Compiles.
        one, two = (measure_seconds(qrover.tune, task, workers=n, **options) for n in (1, 2))
        print(f"| {task} | {options} | {one:.1f} | {two:.1f} | {one / two:.2f} |")

    options = {"task": "gym:Taxi-v4", "learner": "q", "steps": 1_000_000}
    with LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        address = cluster.scheduler_address
        trial_count = len(qrover.tune(**options, scheduler=address).trials)
        cluster_seconds = measure_seconds(qrover.tune, **options, scheduler=address)
    overhead = (cluster_seconds - measure_seconds(qrover.tune, **options)) / trial_count
    print(f"\nA trial takes {1000 * overhead:.0f} ms longer on a cluster.")


if __name__ == "__main__":
    main()

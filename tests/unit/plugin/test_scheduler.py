"""The scheduler and the teams, with simulated workers."""

import random
from collections import Counter
from types import SimpleNamespace

import pytest
from blackwell_cts.plugin.workers import Teams

from blackwell_cts.device import DeviceInfo
from blackwell_cts.plugin.scheduler import Scheduler
from blackwell_cts.run.shared_state import Plan, Planned

MOST_ON_A_GPU = 4


class Worker:
    """Like xdist's, it starts a test only once it has the next one or has been shut down."""

    def __init__(self):
        self.collection = []
        self.queue = []
        self.ran = []
        self.shutting_down = False

    def send_runtest_some(self, indices):
        assert not self.shutting_down
        self.queue += indices

    def shutdown(self):
        self.shutting_down = True


def cases_for(counts):
    """In five files, and a tenth of them exclusive."""
    return {
        f"file{5 * n // count}::test[{device}-{n}]": Planned(device, "tma", "", n % 10 == 9)
        for device, count in counts.items()
        for n in range(count)
    }


def simulate(count, cases, seed=0, crashes=0):
    """Run the cases in a random interleaving. Gives the workers, each with the ids that it ran."""
    names = sorted({case.device for case in cases.values()})
    teams = Teams([DeviceInfo(name, "", name.startswith("gpu"), "", 4) for name in names], count, can_split=True)
    gpus, session = {name: MOST_ON_A_GPU for name in names if name.startswith("gpu")}, SimpleNamespace()
    scheduler = Scheduler(session, count, gpus, lambda: Plan(cases))
    everyone, chance = [], random.Random(seed)

    def hire():
        everyone.append(worker := Worker())
        devices = teams.join(worker)
        worker.collection = [node_id for node_id, case in cases.items() if case.device in devices]
        scheduler.add_node(worker)
        scheduler.add_node_collection(worker, worker.collection)
        if scheduler.collection_is_completed:
            scheduler.schedule()

    for _ in range(count):
        hire()
    while ready := [worker for worker in scheduler.nodes if len(worker.queue) > (not worker.shutting_down)]:
        worker = chance.choice(ready)
        index = worker.queue.pop(0)
        worker.ran.append(worker.collection[index])
        if crashes and chance.random() < 0.1:
            crashes -= 1
            teams.leave(worker)
            assert scheduler.remove_node(worker) == worker.ran[-1]
            hire()
        else:
            scheduler.mark_test_complete(worker, index, chance.choice([0, 1]))
    assert sorted(node_id for worker in everyone for node_id in worker.ran) == sorted(cases)
    assert session.testscollected == len(cases)
    assert scheduler.tests_finished
    return everyone


def devices_of(node_ids, cases):
    return {cases[node_id].device for node_id in node_ids}


def workers_on(workers, cases):
    return Counter(device for worker in workers for device in devices_of(worker.ran, cases))


def test_64_workers_put_four_contexts_on_one_gpu_and_the_rest_run_the_model():
    cases = cases_for({"gpu:0": 1000, "model": 1000})
    used = workers_on(simulate(64, cases), cases)
    assert used["gpu:0"] == MOST_ON_A_GPU
    assert used["model"] >= 60


@pytest.mark.parametrize(("count", "gpus_collected"), [(8, 1), (16, 1), (12, 2), (4, 2), (9, 8)])
def test_a_worker_collects_for_as_few_of_eight_gpus_as_keeps_the_load_even(count, gpus_collected):
    cases = cases_for({f"gpu:{n}": 100 for n in range(8)})
    workers = simulate(count, cases)
    assert {len(devices_of(worker.collection, cases)) for worker in workers} == {gpus_collected}
    assert len(devices_of([worker.ran[0] for worker in workers], cases)) == min(count, 8)


def test_one_worker_runs_all_of_a_gpus_exclusive_cases():
    cases = cases_for({"gpu:0": 200})
    assert sum(any(cases[node_id].exclusive for node_id in worker.ran) for worker in simulate(4, cases)) == 1


def test_workers_start_on_different_files_and_then_share_the_longest():
    cases = {
        f"{file}::test[{n}]": Planned("gpu:0", "", "", False) for file in "abc" for n in range(4 + 99 * (file == "a"))
    }
    workers = simulate(3, cases)
    assert [worker.ran[0] for worker in workers] == ["a::test[0]", "b::test[0]", "c::test[0]"]
    assert min(len(worker.ran) for worker in workers) > 20


def test_workers_do_not_crowd_into_one_family(monkeypatch):
    monkeypatch.setattr("blackwell_cts.plugin.scheduler._MOST_IN_A_FAMILY", 2)
    files = {f"{family}{n}": family for family in ("fmha", "tma") for n in range(4)}
    cases = {f"{file}::test[{n}]": Planned("gpu:0", files[file], "", False) for file in files for n in range(4)}
    assert [cases[worker.ran[0]].family for worker in simulate(4, cases)] == ["fmha", "fmha", "tma", "tma"]


def test_like_gpus_start_on_different_files():
    cases = {
        f"{file}::test[{gpu}-{n}]": Planned(gpu, "", "", False)
        for file in "ab"
        for gpu in ("gpu:0", "gpu:1")
        for n in range(4)
    }
    assert {worker.ran[0][0] for worker in simulate(2, cases)} == {"a", "b"}


def test_no_worker_starts_a_doubtful_case_while_a_firmer_one_is_left_for_it():
    grades = ["conjecture", "provisional", "witness"]
    cases = {f"{grade}::test[{n}]": Planned("gpu:0", "", grade, False) for grade in grades for n in range(50)}
    for worker in simulate(4, cases):
        order = [grades.index(cases[node_id].grade) for node_id in worker.ran]
        assert order == sorted(order, reverse=True)
        assert order[0] == grades.index("witness")


@pytest.mark.parametrize("seed", range(4))
def test_every_case_runs_once_whatever_the_counts_and_crashes(seed):
    chance = random.Random(seed)
    for _ in range(50):
        counts = {name: chance.choice([0, 1, 2, 11, 40]) for name in ("gpu:0", "gpu:1", "gpu:2", "gpu:3", "model")}
        cases, crashes = cases_for(counts), chance.choice([0, 0, 3])
        used = workers_on(simulate(chance.choice([1, 2, 3, 9, 30]), cases, chance.random(), crashes), cases)
        assert all(used[name] <= MOST_ON_A_GPU + crashes for name in counts if name != "model")

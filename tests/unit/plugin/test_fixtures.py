"""The fixtures, in the suite and in a kernel author's own project."""

import pytest

from blackwell_cts.plugin import options


def test_a_device_is_opened_once_and_released_after_each_case(project):
    project.machine("sm_100a")
    project.write("""
        kept = []

        def test_first(device):
            device.work()
            kept.append(device.empty(4, np.uint8))

        def test_second(device):
            device.work()
            with pytest.raises(ValueError, match="released"):
                kept[0].numpy()
    """)
    project.run().assert_outcomes(passed=2)
    assert project.openings() == ["gpu:0"]


def test_the_suite_is_strict_and_allows_nothing(project):
    project.write("""
        @pytest.mark.allow("race")
        def test_case(device):
            device.work()
            assert (device.strict, device.allow) == (True, set())
    """)
    project.run().assert_outcomes(passed=1)


def test_an_authors_test_chooses_its_own_strictness(project):
    source = """
        @pytest.mark.strict_fences
        @pytest.mark.allow("a", "b")
        def test_marked(device): assert (device.strict, device.allow) == (True, {"a", "b"})

        def test_plain(device): assert (device.strict, device.allow) == (False, set())
    """
    project.write(source, "test_mine.py")
    result = project.run()
    result.assert_outcomes(passed=2)
    result.stdout.no_fnmatch_line("*untested*")


@pytest.mark.parametrize(
    ("source", "exit_code"),
    [
        ("def test_kernel(device): assert False", 1),  # not provisional, since it is no reading of ours
        ("def test_kernel(device): pass\ndef test_plain(): assert False", 1),
        ("@pytest.mark.xfail\ndef test_kernel(device): assert False", 0),
        ("@pytest.mark.xfail(strict=True)\ndef test_kernel(device): pass", 1),
    ],
)
def test_an_authors_exit_codes_are_pytests(project, source, exit_code):
    project.machine("sm_100a")
    project.write(source, "test_mine.py")
    assert project.run().ret == exit_code


def test_ordinary_tests_need_no_device_and_get_no_verdict(project, monkeypatch):
    monkeypatch.setenv("CI", "true")
    source = """
        def test_plain(): pass
        def test_kernel(device): pass

        @pytest.mark.parametrize("device", ["cpu"])
        def test_plain_with_a_parameter_of_that_name(device): assert device == "cpu"
    """
    project.write(source, "test_mine.py")
    result = project.run("-k", "plain")
    assert result.ret == 0
    result.assert_outcomes(passed=2)
    result.stdout.no_fnmatch_line("*= blackwell-cts =*")


def test_observations_and_digests_reach_the_report(project):
    project.machine("sm_100a")
    project.write("""
        def test_exact(device, observe):
            device.work()
            observe("lanes", {"seen": np.arange(2), "fill": np.float32("nan")})
            assert_same_bits(np.ones(2), np.ones(2))

        def test_rounded(device):
            device.work()
            assert_within(np.ones(2), np.ones(2), 0.1)

        def test_repeated(device, repeats):
            for _ in range(repeats(5)):
                device.work()
                assert_same_bits(np.ones(2), np.ones(2))
            assert _ + 1 == (5 if device.info.is_hardware else 2)
    """)
    assert project.run("--device=gpu,model", "--report=out").ret == 0
    observations = project.report()["devices"][0]["observations"]
    assert observations == {"suite/test_cases.py::test_exact": {"lanes": {"seen": [0, 1], "fill": "NaN"}}}
    assert project.column("exact") == {"test_exact": True, "test_rounded": False, "test_repeated": False}
    assert project.column("digests", 0)["test_exact"] == project.column("digests", 1)["test_exact"] is not None


SOAKS = """
    @pytest.mark.soak
    @cases(kernel=["a", "b", marked("c", needs("wgmma"))])
    def test_soak(device, soak, kernel):
        device.work()
        soak.progress(f"{kernel} has {soak.seconds:g} s")

    @pytest.mark.soak(share=4)
    def test_longer(device, soak):
        test_soak(device, soak, "d")
"""


def test_soak_cases_share_the_duration_and_show_progress_under_xdist(project):
    project.write(SOAKS)
    assert project.run().ret == 5
    output, _ = project.start("--soak=1m", "-n1").communicate()
    assert "model:sm_100a: a has 10 s" in output
    assert "model:sm_100a: d has 40 s" in output
    assert "MODEL ONLY" in output


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("0.5s", 0.5), ("10m", 600), ("1h30m", 5400)])
def test_durations(text, seconds):
    assert options.duration(text) == seconds


def test_what_a_test_allowed_is_listed_even_if_warnings_are_errors(project):
    source = """
        @pytest.mark.allow("race")
        def test_racy(device): device.allowed["race"] += 3
        def test_plain(device): assert not device.allowed
    """
    project.write(source, "test_mine.py")

    result = project.run("-W", "error::UserWarning")

    result.assert_outcomes(passed=2, warnings=1)
    result.stdout.fnmatch_lines(["*allowed race, 3 times"])


SEEDS = """
    def test_seed(device, screen, observe):
        device.work()
        observe("seed", screen.seed)
"""


@pytest.mark.nightly
def test_each_run_has_a_new_seed_which_all_its_gpus_and_workers_share(project):
    project.machine("sm_100a", "sm_100a")
    project.write(SEEDS)

    def seeds(*options):
        project.start("--report=out", *options).communicate()
        seen = [each["seed"] for gpu in project.report()["devices"] for each in gpu["observations"].values()]
        return {project.report()["screen_seed"], *seen}

    (first,), (second,) = seeds("-n2"), seeds()
    assert first != second
    assert seeds("-n2", "--screen-seed=0") == {0}

import yaml

from tests.admission.test_simulate import WORKLOADS, runs

PATH = WORKLOADS / "trust-and-classes.yaml"


def test_classes_keep_payments_ahead_of_the_batch_and_off_the_failing_provider(tmp_path):
    workload = yaml.safe_load(PATH.read_text())
    del workload["configuration"]["workClasses"]
    (tmp_path / "control.yaml").write_text(yaml.safe_dump(workload))
    classed, control = (runs(path)[0]["streams"][0] for path in (PATH, tmp_path / "control.yaml"))
    assert classed["waitP95Ms"] < 500
    assert classed["onTime"] >= 0.95 * classed["received"]
    assert control["onTime"] < 0.5 * control["received"]

"""A control plane with no kubelet: it admits, schedules and records, but runs no container."""

import json

import pytest
from servers import ROOT, call, until

MANIFESTS = ROOT / "deploy/kubernetes"
KUBECONFIG = {
    "apiVersion": "v1",
    "kind": "Config",
    "clusters": [{"name": "test", "cluster": {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": True}}],
    "users": [{"name": "test", "user": {"token": "test"}}],
    "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    "current-context": "test",
}


@pytest.fixture
def kubeconfig(tmp_path, start, monkeypatch):
    path, key = tmp_path / "kubeconfig", tmp_path / "key.pem"
    path.write_text(json.dumps(KUBECONFIG))
    monkeypatch.setenv("KUBECONFIG", str(path))
    monkeypatch.setenv("KUBECACHEDIR", str(tmp_path / "kubectl"))
    (tmp_path / "tokens").write_text("test,test,test,system:masters\n")
    call("openssl", "genrsa", "-out", key)
    start("etcd", cwd=tmp_path)
    start(
        "kube-apiserver",
        *("--etcd-servers=http://127.0.0.1:2379", f"--cert-dir={tmp_path}", f"--token-auth-file={tmp_path}/tokens"),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
        *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
        *("--service-account-issuer=test", "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition"),
    )
    until(lambda: call("kubectl", "get", "--raw=/readyz") and call("kubectl", "get", "namespace/default"))
    return path


def create(text):
    call("kubectl", "create", "--validate=strict", "--warnings-as-errors", "-f", "-", input=text)


def add_node(name, **spec):
    room = {"cpu": "64", "memory": "512Gi", "pods": "10", "nvidia.com/gpu": "8"}
    spec["taints"] = [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}]
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": spec}
    create(json.dumps(node | {"status": {"capacity": room, "allocatable": room}}))


def node_of(job):
    return call("kubectl", "get", "pods", f"--selector=job-name={job}", "--output=jsonpath={.items[*].spec.nodeName}")


def test_each_job_is_accepted_and_its_pod_gets_the_right_node(kubeconfig, start):
    alone = (f"--kubeconfig={kubeconfig}", "--leader-elect=false", "--secure-port=0")
    start("kube-controller-manager", *alone, "--controllers=job")
    start("kube-scheduler", *alone)
    add_node("cordoned", unschedulable=True)
    add_node("sound")
    soak = (MANIFESTS / "soak.yaml").read_text()

    create(soak.replace("my-node", "cordoned"))
    create((MANIFESTS / "gate.yaml").read_text())
    assert until(lambda: node_of("soak-cordoned")) == "cordoned"
    assert until(lambda: node_of("gated")) == "sound"

    create(soak.replace("my-node", "sound"))
    reason = "--output=jsonpath={.items[*].status.conditions[*].message}"
    until(lambda: "Insufficient nvidia.com/gpu" in call("kubectl", "get", "pods", "-l", "job-name=soak-sound", reason))
    with pytest.raises(AssertionError, match="unknown field"):
        create(soak.replace("backoffLimit", "backofLimit"))


def test_node_problem_detector_sets_the_condition_on_a_defect(site, kubeconfig, start):
    def condition():
        ours = '--output=jsonpath={.status.conditions[?(@.type=="GPUFault")]}'
        return json.loads(call("kubectl", "get", "node/n1", ours) or "{}")

    add_node("n1")
    monitor = site.deploy / "node-problem-detector/monitor.json"
    monitor.write_text(monitor.read_text().replace('"1h"', '"10s"'))
    start(
        "node-problem-detector",
        *(f"--config.custom-plugin-monitor={monitor}", "--hostname-override=n1", "--port=0", "--prometheus-port=0"),
        f"--apiserver-override=https://127.0.0.1:6443?inClusterConfig=false&auth={kubeconfig}",
    )
    until(lambda: "-- PASS" in "".join(site.calls("logger")))
    assert until(condition)["status"] == "False"

    site.plant()

    until(lambda: condition()["status"] == "True")
    assert condition()["message"].startswith("FAIL: drain; PLANTED; retest gpu:0")

"""junit.xml: each case as it was judged, whatever else pytest ran or failed to collect, and the verdict."""

import xml.etree.ElementTree as ET
from dataclasses import dataclass, field, replace

from blackwell_cts.report.results import Case, Outcome, Run
from blackwell_cts.report.verdict import Verdict
from blackwell_cts.report.wording import printable

_TAGS = {Outcome.PASSED: "", Outcome.FAILED: "failure", Outcome.BLOCKED: "error"}  # the rest are skipped
_TOTALS = {"tests": "", "failures": "/failure", "errors": "/error", "skipped": "/skipped"}


@dataclass
class Entry:
    """The contents of one `testcase` element."""

    tag: str = ""  # "failure", "error" or "skipped"; empty for a pass
    message: str = ""
    details: str = ""
    output: str = ""
    seconds: float = 0.0
    properties: list[tuple[str, str]] = field(default_factory=list)

    @property
    def has_failed(self) -> bool:
        return self.tag in ("failure", "error")


@dataclass
class Log:
    """pytest's own result for each test, before the judge compared it with other cases and GPUs."""

    entries: dict[str, Entry] = field(default_factory=dict)  # by pytest's id
    suite_name: str = "pytest"
    prefix: str = ""  # of every class name


def to_xml(run: Run, verdict: Verdict, log: Log) -> str:
    root = ET.Element("testsuites", name="pytest tests")
    when = {"time": f"{run.seconds:.3f}", "timestamp": run.started}
    suite = ET.SubElement(root, "testsuite", when, name=printable(log.suite_name), hostname=printable(run.host))
    judged = {case.node_id: _judged(case, log.entries.get(case.node_id) or Entry()) for case in run.cases}
    for node_id, entry in (log.entries | judged).items():
        *scopes, name = _names(node_id)
        _add(suite, ".".join(filter(None, [log.prefix, *scopes])), name, entry)
    _add(suite, "blackwell-cts", "verdict", _of_verdict(verdict))
    for total, child in _TOTALS.items():
        suite.set(total, str(len(suite.findall(f"testcase{child}"))))
    return '<?xml version="1.0" encoding="utf-8"?>' + ET.tostring(root, encoding="unicode")


def _judged(case: Case, unjudged: Entry) -> Entry:
    if case.outcome == Outcome.PASSED and not unjudged.tag:
        return unjudged
    entry = replace(unjudged, tag=_TAGS.get(case.outcome, "skipped"))
    if case.outcome != Outcome.FAILED:
        entry.message = f"{case.outcome}: {case.reason}"
    elif case.differs_from_peers or not unjudged.has_failed:
        entry.message = case.reason
    if case.ruling:
        entry.message += f" (cause: {case.ruling.cause}, action: {case.ruling.action})"
        entry.properties = [*unjudged.properties, ("cause", case.ruling.cause), ("action", case.ruling.action)]
        entry.properties += [("suspect", case.failure.suspect)] if case.failure else []
    return entry


def _of_verdict(verdict: Verdict) -> Entry:
    """The verdict as a test case, so that a tool which reads only this file fails whenever the exit code is not 0."""
    text = "\n".join([str(verdict), *verdict.reasons])
    properties = [("cause", verdict.cause), ("action", verdict.action)]
    return Entry("failure" if verdict.status.exit_code else "", str(verdict), text, text, properties=properties)


def _names(node_id: str) -> list[str]:
    """The module, any classes and the test, as pytest's own file names them."""
    address, bracket, parameters = node_id.partition("[")
    path, *names = address.split("::")
    *scopes, last = path.removesuffix(".py").replace("/", "."), *names
    return [*scopes, last + bracket + parameters]


def _add(suite: ET.Element, classname: str, name: str, entry: Entry) -> None:
    names = {"classname": printable(classname), "name": printable(name)}
    element = ET.SubElement(suite, "testcase", names, time=f"{entry.seconds:.3f}")
    if entry.tag:
        ET.SubElement(element, entry.tag, message=_legal(entry.message)).text = _legal(entry.details)
    if entry.properties:
        properties = ET.SubElement(element, "properties")
        for key, value in entry.properties:
            ET.SubElement(properties, "property", name=printable(key), value=_legal(value))
    if entry.output:
        ET.SubElement(element, "system-out").text = _legal(entry.output)


def _legal(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))

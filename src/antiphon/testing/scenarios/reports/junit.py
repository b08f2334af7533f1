"""JUnit XML: a suite for each scenario, and a case for each run on each provider."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from antiphon.testing.scenarios.results import Result
from antiphon.words.printable import printable


def junit(results: Sequence[Result]) -> str:
    root = Element("testsuites", name="antiphon eval")
    for result in results:
        name = _printable(result.scenario.id)
        counts = {"tests": len(result.runs) or 1, "failures": sum(not run.passed for run in result.runs)}
        suite = SubElement(root, "testsuite", {key: str(count) for key, count in counts.items()}, name=name)
        if not result.runs:
            SubElement(SubElement(suite, "testcase", classname=name, name=name), "skipped")
        for run in result.runs:
            case = SubElement(suite, "testcase", classname=name, name=_printable(run.label), time=f"{run.seconds:.3f}")
            if run.failures:
                failure = SubElement(case, "failure", message=_printable(run.failures[0].check))
                failure.text = _printable(Result(result.scenario, [run]).explain())
            if run.gaps:
                gaps = "\n".join(f"Reported gap {verdict.detail}" for verdict in run.gaps)
                SubElement(case, "system-out").text = _printable(gaps)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _printable(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return "\n".join(map(printable, text.split("\n")))

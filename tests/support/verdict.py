"""Ways to look at a summary's findings."""


def kinds(summary, severity=None):
    findings = summary["findings"]
    return [found["kind"] for found in findings if severity in (None, found["severity"])]


def finding(summary, kind):
    assert kind in kinds(summary), summary["findings"]
    return summary["findings"][kinds(summary).index(kind)]

"""What a summary says of a job's marks."""


def span_counts(summary):
    assert not any(span["open"] for span in summary["spans"])
    return {span["name"]: span["count"] for span in summary["spans"]}


def steps_by_rank(summary):
    return {rank["rank"]: rank["count"] for rank in summary["steps"]["ranks"]}


def lowest_utilization(summary, name):
    (span,) = (span for span in summary["spans"] if span["name"] == name)
    return span["gpus"][0]["metrics"]["utilization_pct"]["min"]

"""The review on the console: an answer to label, the judge's verdict after it, and the sum."""

from collections.abc import Iterator

from trialbook.analysis.review import Review
from trialbook.engine.labelling import ReviewItem
from trialbook.report.run import calibration_line, grader
from trialbook.report.text import counted, one_line, percent, quoted, span


def item_lines(item: ReviewItem, review: Review) -> Iterator[str]:
    yield f"--- {review.labelled + 1} of {len(review.items)}  case {one_line(item.case_id)}"
    parts = {
        "task": item.input,
        "answer": item.output,
        "reference": item.expected,
        "criterion": item.criterion,
    }
    for name, text in parts.items():
        if text is not None:
            yield from (name, *quoted(text))


def reveal_line(item: ReviewItem) -> str:
    assert item.judge
    stance = "agrees" if item.judge.status == item.human else f"DISAGREES, {item.judge.status}"
    return (
        f"you said {item.human} on {one_line(item.case_id)}; "
        f"{grader(item.judge.graded_by)} {stance}: {one_line(item.judge.reason)}"
    )


def review_lines(review: Review) -> Iterator[str]:
    yield (
        f"run {review.run_id}: {review.labelled:,} of {counted(len(review.items), 'answer')} "
        "labelled" + (f"; the judge agreed on {review.agreed:,}" if review.labelled else "")
    )
    if review.corrected_interval:
        yield (
            f"as a check on the judge's pass rate of {percent(review.judge_pass_rate)}: "
            f"corrected by this review it is {percent(review.corrected_pass_rate)} "
            f"(95% interval {span(review.corrected_interval)}, for the sampling alone)"
        )
    yield calibration_line(review.calibration)
    if review.next_key:
        yield f"to go on: trialbook review {review.run_id}"

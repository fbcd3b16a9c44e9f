"""A progress line on standard error, for long runs on a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from rankfill.core.report import Progress, Step

DELAY_SECONDS = 1.0
REDRAW_SECONDS = 0.1


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """Yield the callback for a fit, or None if standard error is not a terminal."""
    with tqdm(
        bar_format="{desc}, iteration {n:,} [{elapsed}]",
        delay=DELAY_SECONDS,
        disable=None,
        leave=False,
        mininterval=REDRAW_SECONDS,
        # Stages differ a thousandfold in speed, so look at the clock after every iteration.
        miniters=1,
    ) as bar:

        def show(step: Step) -> None:
            text = f"{step.stage}: rank {step.rank}, error {step.error:.2e}"
            bar.set_description_str(text, refresh=False)
            bar.update()

        yield None if bar.disable else show

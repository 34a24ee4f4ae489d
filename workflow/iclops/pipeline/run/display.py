"""Show a run's progress: as a bar on a terminal, and as a few plain lines elsewhere."""

import sys

from iclops.core.notes import counted
from iclops.pipeline import store
from iclops.pipeline.run.progress import Progress, duration

_QUIET_SECONDS = 20


class Display:
    """Plain lines: one at the start, and one for each quarter of a run that takes a while."""

    def __init__(self, progress: Progress) -> None:
        self.progress, self._quarters, self._last_line = progress, 0, 0.0
        print(f"{progress.study}: {counted(progress.total, 'job')} to run.", file=sys.stderr)

    def refresh(self) -> None:
        quarters = min(3, int(4 * self.progress.share_done()))
        if quarters > self._quarters and self.progress.elapsed > self._last_line + _QUIET_SECONDS:
            self._quarters, self._last_line = quarters, self.progress.elapsed
            self.say(f"{self._count()} after {duration(self.progress.elapsed)}{self._time_left()}.")

    def say(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    def close(self) -> None:
        """Plain lines leave nothing to clear."""

    def _count(self) -> str:
        return f"{self.progress.done} of {self.progress.total} jobs"

    def _time_left(self) -> str:
        seconds = self.progress.seconds_left()
        if seconds is None:
            return ""
        # More digits than these would only flicker.
        if 90 < seconds < 3600:
            return f", about {round(seconds / 60)} min left"
        return f", about {duration(max(5, 5 * round(seconds / 5)))} left"


class Bar(Display):
    """Two lines that redraw themselves: the bar, and the jobs that are running."""

    def __init__(self, progress: Progress) -> None:
        from tqdm import tqdm

        super().__init__(progress)
        options = {"file": sys.stderr, "leave": False, "dynamic_ncols": True}
        self._bar = tqdm(total=1, bar_format="{percentage:3.0f}% |{bar:30}| {desc}", **options)
        self._running = tqdm(bar_format="     {desc}", position=1, **options)

    def refresh(self) -> None:
        self._bar.n = max(self._bar.n, self.progress.share_done())
        self._bar.set_description_str(self._count() + self._time_left())
        titles = [store.title_of(address) for address in self.progress.running]
        more = f" and {len(titles) - 2} more" if titles[2:] else ""
        self._running.set_description_str(", ".join(titles[:2]) + more)

    def say(self, text: str) -> None:
        self._bar.write(text, file=sys.stderr)

    def close(self) -> None:
        self._running.close()
        self._bar.close()


def display_for(progress: Progress) -> Display:
    return Bar(progress) if sys.stderr.isatty() else Display(progress)
